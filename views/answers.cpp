#include "views/answers.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "rules/tool_names.hpp"

namespace modrail {
namespace {

constexpr std::size_t kAnswerBytesMax = 100'000;

Error BadAnswer(std::string why) { return {ErrorCode::kInvalidArgument, std::move(why)}; }

Result<Json> InputWithAnswers(const ApprovalRequested& request, const Answers& answers) {
  if (!rules::IsQuestionCall(request.tool, request.input))
    return BadAnswer(
        Concat("the call ", request.tool_use_id, " is no question, and takes no answers"));
  const Json& questions = Member(request.input, "questions");
  for (const Json& each : questions) {
    const auto answer = answers.find(StringMember(each, "question"));
    if (answer == answers.end() || answer->second.empty())
      return BadAnswer(Concat("the call is a question, and needs an answer to \"",
                              StringMember(each, "question"), "\""));
    if (answer->second.size() > kAnswerBytesMax)
      return BadAnswer(Concat("an answer may have ", kAnswerBytesMax, " bytes"));
  }
  if (answers.size() > questions.size())
    return BadAnswer("an answer is to none of the call's questions");
  Json input = request.input;
  input["answers"] = answers;
  return input;
}

}  // namespace

Result<std::string> AnswerMeantBy(const Json& question, std::string typed) {
  static const RE2 numbers(R"(\d(?:[\s,]+\d)*)");
  typed = ValidUtf8(std::move(typed));
  absl::StripAsciiWhitespace(&typed);
  if (typed.empty()) return BadAnswer("an answer must not be blank");
  const Json& options = Member(question, "options");
  const auto is_its_label = [&](const Json& option) {
    return StringMember(option, "label") == typed;
  };
  if (!RE2::FullMatch(typed, numbers) || std::ranges::any_of(options, is_its_label)) return typed;
  std::vector<std::string> labels;
  for (const char digit : typed) {
    if (!absl::ascii_isdigit(digit)) continue;
    const auto number = static_cast<std::size_t>(digit - '0');
    if (number < 1 || number > options.size())
      return BadAnswer(Concat("the options are 1 to ", options.size()));
    const std::string& label = StringMember(options[number - 1], "label");
    if (std::ranges::count(labels, label) == 0) labels.push_back(label);
  }
  if (labels.size() > 1 && Member(question, "multiSelect") != true)
    return BadAnswer("only one option may be chosen");
  return absl::StrJoin(labels, ", ");
}

Task<Result<std::optional<PendingApproval>>> FindWaitingCall(EventStore& store,
                                                             std::string session_id,
                                                             std::string tool_use_id) {
  BOOST_OUTCOME_CO_TRY(const auto waiting, co_await ListApprovals(store, session_id));
  const auto found = std::ranges::find_if(waiting, [&](const PendingApproval& each) {
    return each.request.tool_use_id == tool_use_id;
  });
  co_return found == waiting.end() ? std::nullopt : std::optional(*found);
}

Task<Result<ApprovalReceipt>> AnswerCall(EventStore& store, std::string session_id,
                                         std::string tool_use_id, ApprovalAnswer answer,
                                         Answers answers) {
  if (!answer.allow && !answers.empty())
    co_return BadAnswer("a denial takes a reason, and no answers");
  BOOST_OUTCOME_CO_TRY(const auto waiting,
                       co_await FindWaitingCall(store, session_id, tool_use_id));
  if (waiting && answer.allow &&
      (rules::IsQuestionCall(waiting->request.tool, waiting->request.input) || !answers.empty())) {
    BOOST_OUTCOME_CO_TRY(Json input, InputWithAnswers(waiting->request, answers));
    answer.updated_input = std::move(input);
    answer.request = answer.request.value_or(waiting->seq);
  }
  co_return co_await AnswerApproval(store, std::move(session_id), std::move(tool_use_id),
                                    std::move(answer));
}

}  // namespace modrail
