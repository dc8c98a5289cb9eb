#pragma once

#include "mods/assembly/config/loaded.hpp"

namespace modrail::mods::config {

// The mods with the tools for the web, the to-do list, questions and plan mode. They go beneath
// `permissions` and above `hooks`. Where the mods serve another agent, there are none.
std::vector<Mod> ToolMods(const Loaded& loaded);

}  // namespace modrail::mods::config
