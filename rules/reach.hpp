#pragma once

// Finds the files that a command would touch without naming them: those beneath a folder that it
// searches, the matches of a wide pattern, and those whose changes git would print.

#include <filesystem>
#include <optional>
#include <string>

#include "modrail/base/task.hpp"
#include "rules/policy.hpp"

namespace modrail::rules {

// Why the call that `ruling` allows must be asked about after all, if it must. The work is done off
// the loop and has bounds; where it meets one, that is the reason.
Task<std::optional<std::string>> ObjectionWithinReach(Policy policy, std::filesystem::path cwd,
                                                      Ruling ruling);

// Whether the rule keeps a file from going with its folder. One against reading does not hold up
// a removal that somebody has allowed.
inline bool GuardsBeneath(const Rule& rule, const Reach& reach) {
  return rule.is_path() && (rule.tool() == "Edit" || !reach.is_vouched);
}

}  // namespace modrail::rules
