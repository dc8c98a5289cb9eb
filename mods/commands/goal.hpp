#pragma once

// The command /goal, which keeps the model at work until a condition holds.

#include "modrail/mod.hpp"

namespace modrail::mods::commands {

void RegisterGoal(Registrar& on);

}  // namespace modrail::mods::commands
