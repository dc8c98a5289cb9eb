#pragma once

// How the user wants the main agent to answer.

#include <string>
#include <vector>

#include "modrail/mod.hpp"

namespace modrail::mods::output_style {

struct Setup {
  std::string name;  // Empty for the default style.
  std::string text;
  bool keeps_coding_instructions = true;
  std::string language;
  MODRAIL_FIELDS(Setup, name, text, keeps_coding_instructions, language)
};

// It must wrap the mod `system-prompt`, whose advice on coding a style may leave out. When a mod
// sets the row `outputStyle`, the one of `choices` with that name takes over.
Mod MakeMod(Setup setup, std::vector<Setup> choices = {});

}  // namespace modrail::mods::output_style
