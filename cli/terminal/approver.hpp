#pragma once

#include "cli/terminal/desk.hpp"
#include "modrail/engine/control.hpp"
#include "modrail/mods/configuration.hpp"

namespace modrail::cli {

struct Person {
  mods::ApprovalDialogue approver{nullptr};
  std::function<Task<Result<std::string>>(const UiAsk&, const std::filesystem::path& cwd)> ask;
};

// Asks on the terminal, one question at a time. `before` is called ahead of each.
Person PersonAtTerminal(const std::function<void()>& before, Desk& desk);

// Whole lines, safe to print. The input is never cut short: what is approved is what was shown.
std::string ShownQuestion(const ApprovalRequested& request);
// Whole lines, safe to print: the question, and the commands that answer it.
std::string ApprovalInWords(const PendingApproval& approval);

}  // namespace modrail::cli
