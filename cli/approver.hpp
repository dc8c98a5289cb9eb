#pragma once

#include "modrail/mods/configuration.hpp"

namespace modrail::cli {

// Whole lines, safe to print. The input is never cut short: what is approved is what was shown.
std::string QuestionInWords(const PermissionRequest& request);

// Asks on the terminal, one call at a time. `before` is called ahead of each question.
mods::Approver TerminalApprover(std::function<void()> before);

}  // namespace modrail::cli
