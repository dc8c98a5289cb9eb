#pragma once

// The two calls that are put to the person for their own sake: a question, and a plan.

#include "modrail/mods/approver.hpp"

namespace modrail::cli {

// The questions with their numbered options, or the plan. It is safe to print, and is empty for any
// other call.
std::string QuestionsOrPlanInWords(const std::string& tool, const Json& input);

// In both, the end of input is a no.
Task<mods::ApprovalChoice> AskQuestions(const mods::ApprovalQuestion& question);
Task<mods::ApprovalChoice> AskAboutPlan(const mods::ApprovalQuestion& question);

}  // namespace modrail::cli
