#include "cli/terminal/approver.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "cli/terminal/approval_dialogue.hpp"
#include "cli/terminal/call_question.hpp"
#include "cli/terminal/keyboard.hpp"
#include "modrail/base/async.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "rules/tool_names.hpp"

namespace modrail::cli {
namespace {

// `saved` has the rules that this process has saved. It read the settings before that, so a session
// that it opens later does not begin with them.
Task<mods::ApprovalChoice> Ask(const std::shared_ptr<Mutex>& terminal,
                               const std::function<void()>& before, Desk* desk,
                               const std::shared_ptr<std::vector<std::string>>& saved,
                               const mods::ApprovalQuestion& question) {
  const auto turn = co_await terminal->Lock();
  // A rule may have been given to another agent, or to a question that was ahead of this one.
  if (question.is_allowed_with({})) co_return mods::ApprovalChoice{mods::Approval::kYes};
  if (question.is_allowed_with(*saved))
    co_return mods::ApprovalChoice{.approval = mods::Approval::kYes, .rules = *saved};
  before();
  const std::string& tool = question.request.tool;
  const Clock::Alarm reminder =
      desk->BeginQuestion(tool == rules::kQuestionTool ? "input needed" : "permission prompt",
                          {"modrail needs your permission to use " + tool, "permission_prompt"});
  mods::ApprovalChoice choice = co_await AskForApproval(question, *saved);
  desk->EndQuestion();
  co_return choice;
}

// Empty unless `line` is the numbers of as many options as may be chosen.
std::string LabelsChosen(const UiAsk& question, const std::string& line) {
  std::string labels;
  for (const auto word : absl::StrSplit(line, absl::ByAnyChar(", \r\n"), absl::SkipEmpty())) {
    std::size_t number = 0;
    if (!absl::SimpleAtoi(word, &number) || number < 1 || number > question.options.size() ||
        (!labels.empty() && question.multi_select != true))
      return "";
    labels += (labels.empty() ? "" : ", ") + question.options[number - 1];
  }
  return labels;
}

Task<Result<std::string>> ReadChosenLabels(const UiAsk& question) {
  std::string text = Concat("  The mod ", question.origin, " asks: ", question.question, "\n");
  // One empty option asks for a text.
  if (question.options == std::vector<std::string>{""}) {
    const auto line = co_await AskOnTerminal(Printable(text) + "  Type your answer: ");
    if (!line) co_return Error{ErrorCode::kRefused, "the user gave no answer"};
    co_return *line;
  }
  if (question.options == std::vector<std::string>{"Yes", "No"} && question.multi_select != true)
    co_return co_await AskForLetter(Printable(text) + "  [y/n] ", "yn") == 'y' ? "Yes" : "No";
  for (int number = 0; const std::string& option : question.options)
    text += Concat("    ", ++number, ". ", option, "\n");
  const char* prompt =
      question.multi_select == true ? "  Type one or more numbers: " : "  Type a number: ";
  for (text = Printable(text) + prompt;; text = prompt) {
    const std::optional<std::string> line = co_await AskOnTerminal(text);
    if (!line) co_return Error{ErrorCode::kRefused, "the user gave no answer"};
    if (std::string labels = LabelsChosen(question, *line); !labels.empty()) co_return labels;
  }
}

Task<Result<std::string>> AskToChoose(const std::shared_ptr<Mutex>& terminal,
                                      const std::function<void()>& before, Desk* desk,
                                      const UiAsk& question, const std::filesystem::path&) {
  const auto turn = co_await terminal->Lock();
  before();
  const char* type = question.origin == "mcp" ? "elicitation_dialog" : "permission_prompt";
  const Clock::Alarm reminder =
      desk->BeginQuestion("input needed", {"modrail needs your input", type});
  Result<std::string> labels = co_await ReadChosenLabels(question);
  desk->EndQuestion();
  co_return labels;
}

}  // namespace

Person PersonAtTerminal(const std::function<void()>& before, Desk& desk) {
  const auto terminal = std::make_shared<Mutex>();
  const auto saved = std::make_shared<std::vector<std::string>>();
  return {mods::ApprovalDialogue(std::bind_front(Ask, terminal, before, &desk, saved)),
          std::bind_front(AskToChoose, terminal, before, &desk)};
}

std::string ShownQuestion(const ApprovalRequested& request) {
  const PermissionRequest asked{request.tool,   request.tool_use_id, request.input,
                                request.reason, request.asked_by,    request.requested_by};
  return ShowQuestion({asked}, {}).text;
}

std::string ApprovalInWords(const PendingApproval& approval) {
  const ApprovalRequested& request = approval.request;
  const std::string call = Concat(approval.session_id, " ", request.tool_use_id);
  const std::string yes = rules::IsQuestionCall(request.tool, request.input)
                              ? Concat("answer ", call, " ANSWER...")
                              : "approve " + call;
  const std::string agent =
      approval.agent_type
          ? Concat(" (a subagent of ", approval.root_session_id, ": ", *approval.agent_type, ")")
          : "";
  return Concat(Printable(call + agent), "\n", ShownQuestion(request),
                request.deadline_ms
                    ? Concat("  It is denied at ", FormatTime(*request.deadline_ms), ".\n")
                    : "",
                Printable(Concat("  Answer: modrail ", yes, ", or modrail deny ", call, "\n")));
}

}  // namespace modrail::cli
