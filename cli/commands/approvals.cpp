// `approvals`, `approve`, `deny` and `answer`.

#include "cli/commands/flags.hpp"
#include "cli/project.hpp"
#include "cli/terminal/approver.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "rules/tool_names.hpp"
#include "views/answers.hpp"
#include "views/listings.hpp"

namespace modrail::cli {
namespace {

void WarnOfSkipped(const Error& error) { PrintWarning("a session is left out: " + error.message); }

Task<Result<int>> ApprovalsCommand(Arguments arguments) {
  std::vector<PendingApproval> pending;
  std::optional<std::string> only;
  if (!arguments.session_id.empty()) only = arguments.session_id;
  if (const auto store = OpenLog(arguments, /*create=*/false)) {
    BOOST_OUTCOME_CO_TRY(
        pending, co_await ListApprovals(*store.value(), only, Clock::System(), WarnOfSkipped));
  } else if (only || store.error().code != ErrorCode::kNotFound) {
    co_return store.error();
  }
  Json all = Json::array();
  for (const PendingApproval& each : pending) {
    if (!arguments.json) PrintResult((all.empty() ? "" : "\n") + ApprovalInWords(each));
    all.push_back(ApprovalToJson(each));
  }
  if (arguments.json) PrintJson(all);
  if (!arguments.json && pending.empty()) PrintDiagnostic("No call waits for approval.\n");
  co_return kExitDone;
}

// Empty if the call waits no longer, or is no question.
Task<Result<Answers>> TypedAnswers(EventStore& store, const Arguments& arguments) {
  Answers answers;
  BOOST_OUTCOME_CO_TRY(const auto waiting,
                       co_await FindWaitingCall(store, arguments.session_id, arguments.call_id));
  const bool is_question =
      waiting && rules::IsQuestionCall(waiting->request.tool, waiting->request.input);
  if (!waiting || (!is_question && arguments.answers.empty())) co_return answers;
  const std::string call = Concat(arguments.session_id, " ", arguments.call_id);
  if (!is_question)
    co_return Error{ErrorCode::kInvalidArgument,
                    "that call is no question; use modrail approve " + call};
  const Json& questions = Member(waiting->request.input, "questions");
  if (arguments.answers.size() != questions.size()) {
    co_return Error{ErrorCode::kInvalidArgument,
                    Concat("that call needs one answer for each of its questions, and has ",
                           questions.size(), "; use modrail answer ", call, " ANSWER...")};
  }
  for (std::size_t index = 0; index < questions.size(); ++index) {
    BOOST_OUTCOME_CO_TRY(std::string meant,
                         AnswerMeantBy(questions[index], arguments.answers[index]));
    answers[StringMember(questions[index], "question")] =
        co_await MaskedForSession(store, arguments, std::move(meant));
  }
  co_return answers;
}

void PrintReceipt(const ApprovalReceipt& receipt, const Answers& answers) {
  std::string text = answers.empty() ? Concat(receipt.allow ? "Approved:\n" : "Denied:\n",
                                              ShownQuestion(receipt.approval.request))
                                     : "Answered:\n";
  for (const auto& [question, answer] : answers)
    text += Printable(Concat("  ", question, "\n    ", answer, "\n"));
  PrintResult(text);
  PrintDiagnostic(Printable(Concat("Unless it is running, go on with: modrail resume ",
                                   receipt.approval.root_session_id, "\n")));
}

Task<Result<int>> AnswerCommand(Arguments arguments) {
  arguments.answer.allow = arguments.command != "deny";
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  if (std::optional<std::string>& reason = arguments.answer.reason)
    reason = co_await MaskedForSession(*store, arguments, *reason);
  Answers answers;
  if (arguments.answer.allow) {
    BOOST_OUTCOME_CO_TRY(answers, co_await TypedAnswers(*store, arguments));
  }
  BOOST_OUTCOME_CO_TRY(const ApprovalReceipt receipt,
                       co_await AnswerCall(*store, arguments.session_id, arguments.call_id,
                                           arguments.answer, answers));
  const std::string standing = receipt.allow ? "approved" : "denied";
  if (arguments.json) {
    PrintJson(ReceiptToJson(receipt));
  } else if (receipt.is_new) {
    PrintReceipt(receipt, answers);
  }
  if (!receipt.is_new)
    PrintDiagnostic(Concat("The call was ", standing, " already; nothing has changed.\n"));
  const bool stands =
      arguments.answers.empty() ? receipt.allow == arguments.answer.allow : receipt.is_new;
  co_return stands ? kExitDone : kExitFailed;
}

}  // namespace

void DefineApprovals(CLI::App& app, Arguments& arguments) {
  AddSessionCommand(app, arguments, "approvals", ApprovalsCommand,
                    "List the calls that wait for approval", "approvals --json | jq '.[].input'",
                    false);
  CLI::App& approve = AddSessionCommand(app, arguments, "approve", AnswerCommand,
                                        "Let a waiting call run when its run is resumed",
                                        "approve fix call_2_1 && modrail resume fix");
  CLI::App& deny = AddSessionCommand(app, arguments, "deny", AnswerCommand, "Refuse a waiting call",
                                     "deny fix call_2_1 --reason \"Use the staging server\"");
  CLI::App& answer = AddSessionCommand(app, arguments, "answer", AnswerCommand,
                                       "Answer the questions that a run waits on",
                                       "answer fix call_2_1 2 \"Next week\"");
  for (CLI::App* command : {&approve, &deny, &answer}) {
    command->add_option("call", arguments.call_id, "The call's id")->required();
    command
        ->add_option("--request", arguments.answer.request,
                     "Answer only if this is still the call's \"request\", as in approvals --json")
        ->type_name("SEQ");
  }
  answer
      .add_option("answers", arguments.answers,
                  "For each question, the numbers of options, or your own words")
      ->required();
  deny.add_option("--reason", arguments.answer.reason, "What the model is told")->type_name("TEXT");
}

}  // namespace modrail::cli
