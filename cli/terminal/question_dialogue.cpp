#include "cli/terminal/question_dialogue.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <re2/re2.h>

#include "cli/terminal/keyboard.hpp"
#include "cli/terminal/style.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "rules/tool_names.hpp"
#include "views/answers.hpp"

namespace modrail::cli {
namespace {

// No line of it can pass for a part of the dialogue.
std::string IndentedBy(const std::string& indent, const std::string& text) {
  return Concat(indent, absl::StrReplaceAll(Printable(text), {{"\n", "\n" + indent}}), "\n");
}

std::string OneQuestionInWords(const Json& question) {
  const std::string& header = StringMember(question, "header");
  std::string text = IndentedBy(
      "    ", Concat(header, header.empty() ? "" : ": ", StringMember(question, "question"),
                     Member(question, "multiSelect") == true ? " (one or more)" : ""));
  for (int number = 0; const Json& option : Member(question, "options")) {
    const std::string& description = StringMember(option, "description");
    text += Concat("      ", ++number, ". ", OneLine(StringMember(option, "label"), 2000), "\n");
    if (!description.empty()) text += IndentedBy("         ", description);
    if (const std::string& preview = StringMember(option, "preview"); !preview.empty())
      text += IndentedBy("         | ", preview);
  }
  return text;
}

std::string Asker(const mods::ApprovalQuestion& question) {
  if (question.request.requested_by) return "The mod " + *question.request.requested_by;
  return question.agent_type ? "The subagent " + *question.agent_type : "The model";
}

// A letter stands for "Yes" or "No", where that is an option.
std::string WithWholeWord(const Json& question, std::string line) {
  const std::string typed = absl::AsciiStrToLower(absl::StripAsciiWhitespace(line));
  for (const Json& option : Member(question, "options")) {
    const std::string& label = StringMember(option, "label");
    if ((label == "Yes" && typed == "y") || (label == "No" && typed == "n")) return label;
  }
  return line;
}

// Nothing if the person declines.
Task<std::optional<std::string>> AskOneQuestion(const std::string& asker, const Json& question) {
  const std::string prompt = Concat("  ", Styled(Style::kBold, "Answer?"), " ");
  std::string text = Concat("  ", Printable(asker), " asks:\n", OneQuestionInWords(question),
                            "  Type a number or your own words, or - to decline.\n", prompt);
  while (true) {
    const std::optional<std::string> line = co_await AskOnTerminal(text);
    if (!line || absl::StripAsciiWhitespace(*line) == "-") co_return std::nullopt;
    const Result<std::string> answer = AnswerMeantBy(question, WithWholeWord(question, *line));
    if (answer) co_return answer.value();
    text = Concat("  (", answer.error().message, ")\n", prompt);
  }
}

}  // namespace

std::string QuestionsOrPlanInWords(const std::string& tool, const Json& input) {
  if (tool == rules::kExitPlanTool && Member(input, "plan").is_string())
    return IndentedBy("    | ", StringMember(input, "plan"));
  std::string text;
  if (!rules::IsQuestionCall(tool, input)) return text;
  for (const Json& question : Member(input, "questions")) text += OneQuestionInWords(question);
  return text;
}

Task<mods::ApprovalChoice> AskQuestions(const mods::ApprovalQuestion& question) {
  Json input = question.request.input;
  for (const Json& each : Member(question.request.input, "questions")) {
    const auto answer = co_await AskOneQuestion(Asker(question), each);
    if (!answer)
      co_return mods::ApprovalChoice{mods::Approval::kNo, "they would rather not answer"};
    input["answers"][StringMember(each, "question")] = *answer;
  }
  co_return mods::ApprovalChoice{.approval = mods::Approval::kYes,
                                 .updated_input = std::move(input)};
}

Task<mods::ApprovalChoice> AskAboutPlan(const mods::ApprovalQuestion& question) {
  static const RE2 yes(R"((?i)\s*(y|yes)\s*)");
  static const RE2 with_edits(R"((?i)\s*(e|edits?)\s*)");
  static const RE2 no(R"((?is)\s*(?:n|no)(?:[\s,:]+(.*?))?\s*)");
  const auto key = [](const char* letter) {
    return Concat("    ", Styled(Style::kCyan, letter), "  ");
  };
  const std::string menu = Concat(key("y"), "Yes, and leave plan mode.\n", key("e"),
                                  "Yes, and accept edits without asking.\n", key("n"),
                                  "No. Say what to change, as in: n keep the old table\n  ",
                                  Styled(Style::kBold, "Carry it out?"), " ");
  const PermissionRequest& call = question.request;
  for (std::string text = Concat("  ", Printable(Asker(question)), " has a plan:\n",
                                 QuestionsOrPlanInWords(call.tool, call.input), menu);
       ; text = menu) {
    const std::string line = ValidUtf8((co_await AskOnTerminal(text)).value_or("n"));
    if (RE2::FullMatch(line, yes) || RE2::FullMatch(line, with_edits))
      co_return mods::ApprovalChoice{.approval = mods::Approval::kYes,
                                     .accepts_edits = RE2::FullMatch(line, with_edits)};
    if (std::string reason; RE2::FullMatch(line, no, &reason))
      co_return mods::ApprovalChoice{mods::Approval::kNo, reason};
  }
}

}  // namespace modrail::cli
