#pragma once

// The allow rules that an approval offers, and the saving of them.

#include "modrail/mods/approver.hpp"

namespace modrail::cli {

// Rules with which this call and others like it would need no approval: for a command, the prefix
// of each part. There are none if no rule would do, or if a part may destroy or run given code and
// so should be typed out by the person.
std::vector<std::string> OfferedRules(const mods::ApprovalQuestion& question);

// The rule that a person means by `typed`, which is a rule or else the first words of a command.
std::string RuleMeantBy(const std::string& typed, const std::string& tool);

std::filesystem::path LocalSettingsOf(const std::filesystem::path& project);
// Adds them to that file, of which all else stays as it is.
Result<void> SaveRules(const std::filesystem::path& project, const std::vector<std::string>& rules);

}  // namespace modrail::cli
