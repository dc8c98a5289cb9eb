#pragma once

// The allow rules that are narrow enough to be suggested. Each function gives those that would
// cover its argument, the narrowest first, or none. docs/calls.md gives the reasons.

#include <filesystem>
#include <string>
#include <vector>

#include "rules/footprint.hpp"

namespace modrail {

// Of the rules with a wildcard, the widest is the last.
std::vector<std::string> NarrowRulesForCommand(const shell::SimpleCommand& command,
                                               const std::filesystem::path& root);

std::vector<std::string> NarrowRulesForPath(const rules::Access& access,
                                            const std::filesystem::path& root,
                                            const std::filesystem::path& home);

// For a tool that takes neither a command nor a path.
std::vector<std::string> NarrowRulesForTool(const std::string& tool, const Json& input);

}  // namespace modrail
