#pragma once

// The tool Monitor. It runs nothing itself, but makes a call of Bash. So every rule, hook and mod
// that guards Bash guards it too, and its command is contained as any other.

#include <map>

#include "mods/workspace/background.hpp"

namespace modrail::mods::workspace {

// The calls of Monitor whose call of Bash is under way, by their ids.
using Watches = std::map<std::string, Watch>;

Tool MonitorTool(std::shared_ptr<Watches> watches);

}  // namespace modrail::mods::workspace
