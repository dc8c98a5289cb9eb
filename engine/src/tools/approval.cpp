#include "engine/src/tools/approval.hpp"

#include "engine/src/journal/inbox.hpp"
#include "engine/src/session/notifications.hpp"
#include "engine/src/session/suspension.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::engine {
namespace {

std::string ApprovalKey(const kernel::Scope& scope) { return Concat(scope.key(), Key::kApproval); }

ApprovalRequested Completed(const kernel::Scope& scope, ApprovalRequested request) {
  const Leg& leg = Leg::Of(scope);
  request.key = ApprovalKey(scope);
  request.digest = leg.journal().DigestOf(request.tool, request.input);
  if (const auto& timeout_ms = leg.state().settings.approval_timeout_ms)
    request.deadline_ms = leg.clock().NowMs() + *timeout_ms;
  return request;
}

// Null once there is nothing more to wait for.
const ApprovalState* Unanswered(const kernel::Scope& scope) {
  const ApprovalState* approval = FindApproval(scope);
  const bool waits = approval != nullptr && !approval->answer && !JournalOf(scope).failure();
  return waits ? approval : nullptr;
}

// Whether what was asked before, and any answer to it, holds for the input with this digest.
bool Stands(const Leg& leg, const ApprovalState& earlier, const std::string& digest) {
  if (earlier.answer) {
    const bool acted_on =
        leg.state().effects.contains(std::string(Key(earlier.request.key).parent().text()));
    // An answer was given for one session. A fork asks again, unless the tool had already started.
    if (earlier.answer->session_id != leg.info().id && !acted_on) return false;
    if (!earlier.answer->allow) return true;
  }
  return earlier.request.digest == digest;
}

void WriteApprovalAnswer(const kernel::Scope& scope, PermissionRequest::Answer answer,
                         std::string by) {
  const ApprovalState* approval = Unanswered(scope);
  if (approval == nullptr) return;
  Leg& leg = Leg::Of(scope);
  const auto secrets =
      NameSecretsIn(answer.updated_input.value_or(Json()), leg.journal().secrets());
  leg.journal().Write(ApprovalAnswered{.request = approval->seq,
                                       .tool_use_id = approval->request.tool_use_id,
                                       .session_id = leg.info().id,
                                       .allow = answer.allow == true && !answer.halt,
                                       .by = std::move(by),
                                       .reason = std::move(answer.reason),
                                       .updated_input = std::move(answer.updated_input),
                                       .halt = std::move(answer.halt),
                                       .secrets = secrets});
}

// Where one handler of the question has failed, another's yes is not enough.
bool Decides(const PermissionRequest::Answer& answer, bool is_in_doubt) {
  if (answer.halt || answer.allow == false) return true;
  return answer.allow == true && (!is_in_doubt || answer.by_user == true);
}

// An answer through the inbox cuts this short.
Task<> AskHandlers(kernel::Scope scope, PermissionRequest question) {
  Leg& leg = Leg::Of(scope);
  const std::string key = ApprovalKey(scope);
  const kernel::Scope asking =
      scope.Extended(Concat(Key::kApproval, "/", FindApproval(scope)->round));
  std::optional<kernel::Raised<PermissionRequest::Answer>> raised;
  const auto job =
      Job::Start(leg.executor(), StoreResult(kernel::Ask(asking, std::move(question)), raised));
  const auto watching = leg.approvals().Watch(key, job);
  try {
    co_await Job::Join({job});
  } catch (const boost::system::system_error&) {
    // Once there is an answer, the cancellation may be only that of the question.
    if (Unanswered(scope) != nullptr) throw;
  }
  const bool is_in_doubt = !leg.doubts().TakeOfCall(scope).empty();
  if (!raised || !Decides(raised->answer, is_in_doubt)) co_return;
  co_await leg.TakeInbox();  // Whoever answered there meanwhile was first.
  std::string by = raised->answer.by_user == true ? std::string(kUser) : AnsweredBy(raised->trace);
  WriteApprovalAnswer(scope, std::move(raised->answer), std::move(by));
}

// No handler has answered, so whoever can is not at hand.
Task<> CallForPerson(kernel::Scope scope, const ApprovalRequested& request) {
  if (Leg::Of(scope).info().edition < 2) co_return;
  const kernel::Scope calling = scope.Extended(Key::kApproval);
  co_await TellOfActivity(calling, {"waiting", "permission prompt"});
  co_await kernel::Ask(calling,
                       Notification{Concat("modrail needs your permission to use ", request.tool),
                                    "permission_prompt"});
}

Task<> AwaitPerson(kernel::Scope scope, const ApprovalRequested& request) {
  Leg& leg = Leg::Of(scope);
  if (Unanswered(scope) != nullptr && InRun(scope)) co_await CallForPerson(scope, request);
  while (Unanswered(scope) != nullptr) {
    if (!InRun(scope)) {
      const std::string why =
          Concat("it needs approval (", request.reason, "), and there is no run that could wait");
      WriteApprovalAnswer(scope, PermissionRequest::Deny(why), std::string(kernel::kEngine));
    } else if (CanSuspend(scope)) {
      co_await leg.run().Suspend({{ErrorCode::kApprovalNeeded, "a call waits for approval"}});
    } else {
      leg.Warn(scope, Concat("the call ", request.tool_use_id, " of the session ", leg.info().id,
                             " waits for approval. It is within a tool that cannot be suspended, "
                             "so this process waits too; answer from another"));
      co_await leg.approvals().AwaitNews();
    }
  }
}

}  // namespace

PermissionRequest QuestionOf(const ApprovalRequested& request) {
  return {request.tool,   request.tool_use_id, request.input,
          request.reason, request.asked_by,    request.requested_by};
}

const ApprovalState* FindApproval(const kernel::Scope& scope) {
  const auto& approvals = StateOf(scope).approvals;
  const auto found = approvals.empty() ? approvals.end() : approvals.find(ApprovalKey(scope));
  return found == approvals.end() ? nullptr : &found->second;
}

Task<> AskAhead(kernel::Scope scope, ApprovalRequested request) {
  if (!request.deferred) {
    const auto handlers = co_await kernel::Ask(scope.Extended(Key::kAhead), QuestionOf(request));
    if (Decides(handlers.answer, !DoubtsOf(scope).TakeOfCall(scope).empty())) co_return;
  }
  JournalOf(scope).Write(Completed(scope, std::move(request)));
}

Task<ApprovalAnswered> AwaitApproval(kernel::Scope scope, ApprovalRequested request) {
  Leg& leg = Leg::Of(scope);
  if (IsAhead(scope)) co_await Abandon();
  request = Completed(scope, std::move(request));
  const ApprovalState* earlier = FindApproval(scope);
  if (earlier == nullptr || !Stands(leg, *earlier, request.digest)) leg.journal().Write(request);

  if (const ApprovalState* open = Unanswered(scope); open != nullptr && !open->request.deferred) {
    co_await AskHandlers(scope, QuestionOf(request));
  }
  co_await AwaitPerson(scope, request);
  leg.journal().Claim(request.key);
  const ApprovalState* approval = FindApproval(scope);
  if (approval == nullptr || !approval->answer || leg.journal().failure())
    co_return ApprovalAnswered{.by = std::string(kernel::kEngine), .reason = "the call has ended"};
  ApprovalAnswered answer = *approval->answer;
  if (answer.inbox_id) co_await TellOfActivity(scope.Extended(Key::kApproval), {"busy"});
  co_return answer;
}

}  // namespace modrail::engine
