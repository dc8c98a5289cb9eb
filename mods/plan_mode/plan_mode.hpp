#pragma once

#include "modrail/mod.hpp"

namespace modrail::mods::plan_mode {

struct Setup {
  bool may_approve = true;  // Whether a question can reach anyone.
  bool starts_in_plan_mode = false;
};

// The tools EnterPlanMode and ExitPlanMode, and a word to the model with each prompt in that mode.
// The mod `permissions` changes the mode once one of them has run. Put this between that and
// `hooks`.
Mod MakeMod(Setup setup);

}  // namespace modrail::mods::plan_mode
