#pragma once

// Finds the hooks that load, but can never do what they were written for.

#include "mods/assembly/config/loaded.hpp"

namespace modrail::mods::config {

// For a name that is not one of the events.
void ReportOtherEvent(const std::string& name, const Node& groups);

void CheckToolMatcher(Loaded& loaded, const NameMatcher& matcher, const Node& node);

// Whether it is spelt as Claude Code's own tools are, and modrail has none of that name.
bool LacksTool(const std::string& name);
// Has `check` list those of a matcher's `names` that modrail lacks. The others still match.
void NoteLackingTools(Loaded& loaded, const std::vector<std::string>& names,
                      const std::string& file, const std::string& place);

bool IsOnPath(const Loaded& loaded, const std::string& program);
bool IsShellBuiltin(const std::string& program);
// Why the program, or the script that it is given, cannot start, if so.
std::optional<std::string> FlawOfArguments(const Loaded& loaded,
                                           const std::vector<std::string>& arguments);

// Whether the programs and scripts that a command hook names are there, and can start.
void CheckScript(const Loaded& loaded, const hooks::Hook& hook, const Node& node);

}  // namespace modrail::mods::config
