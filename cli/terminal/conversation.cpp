#include "cli/terminal/conversation.hpp"

#include "modrail/events/secrets.hpp"

namespace modrail::cli {
namespace {

constexpr std::chrono::seconds kLeftoversPatience{60};

Task<bool> SeeLeftoversOut(Session& session) {
  co_await session.AwaitLeftovers(kLeftoversPatience);
  co_return true;
}

// The status is that of an interruption if a signal cuts the wait short.
Task<Result<int>> WorkAndLinger(Conversation& conversation, Task<Result<RunResult>> run) {
  BOOST_OUTCOME_CO_TRY(const int status, co_await conversation.Work(std::move(run)));
  if (status == kExitInterrupted || status == kExitSuspended) co_return status;
  const auto waited =
      co_await conversation.interrupts.Guard(SeeLeftoversOut(*conversation.session));
  co_return waited ? status : kExitInterrupted;
}

}  // namespace

int ExitStatusOf(const RunResult& result) {
  if (result.status == RunStatus::kCancelled) return kExitInterrupted;
  if (result.status == RunStatus::kSuspended) return kExitSuspended;
  return result.exit_code.value_or(result.status == RunStatus::kCompleted ? kExitDone
                                                                          : kExitFailed);
}

Task<Result<void>> Conversation::Open(SessionOptions options) {
  options.subscriber = view.subscriber();
  auto opened = co_await interrupts.Guard(equipment.runner.Open(std::move(options)));
  if (!opened) co_return Error{ErrorCode::kCancelled, "cancelled while opening"};
  if (!*opened) co_return opened->error();
  session.emplace(std::move(*opened).value());
  co_return Ok();
}

Task<Result<void>> Conversation::Close(std::string reason) {
  if (!session) co_return Ok();
  const auto closed = co_await interrupts.Guard(session->Close(std::move(reason)));
  session.reset();
  co_return closed.value_or(Ok());
}

// It waits in the inbox, which the engine does not mask.
Task<Result<void>> Conversation::Steer(std::string text) {
  return SteerRun(*store, session->id(),
                  MaskSecrets(std::move(text), equipment.configuration.Secrets()));
}

Task<Result<RunResult>> Conversation::Resume(std::optional<std::string> steering) {
  if (steering) {
    BOOST_OUTCOME_CO_TRY(co_await Steer(std::move(*steering)));
  }
  co_return co_await session->Resume();
}

Task<Result<int>> Conversation::Work(Task<Result<RunResult>> run, std::string hint) {
  const auto status_line = view.ShowStatus(co_await asio::this_coro::executor, std::move(hint));
  auto result = co_await interrupts.Guard(std::move(run));
  if (!result) co_return kExitInterrupted;
  BOOST_OUTCOME_CO_TRY(unshown, std::move(*result));
  co_return ExitStatusOf(*unshown);
}

Task<Result<int>> Conversation::WorkToRest(Task<Result<RunResult>> run) {
  BOOST_OUTCOME_CO_TRY(int status, co_await WorkAndLinger(*this, std::move(run)));
  const SessionState& state = session->state();
  while (unshown && (status == kExitDone || state.run->aborted_by) && !interrupts.must_exit() &&
         QueuedPromptOf(state) != nullptr) {
    // That format is one document.
    if (arguments.output_format != OutputFormat::kJson) view.ShowResult(*unshown, {}, true);
    unshown.reset();
    BOOST_OUTCOME_CO_TRY(status, co_await WorkAndLinger(*this, session->RunQueuedPrompt()));
  }
  co_return status;
}

Task<> Conversation::ShowResult() {
  if (!unshown) co_return;
  const RunResult result = *std::exchange(unshown, std::nullopt);
  std::vector<PendingApproval> pending;
  if (result.status == RunStatus::kSuspended) {
    if (auto listed = co_await ListApprovals(*store, result.session_id))
      pending = std::move(listed).value();
  }
  view.ShowResult(result, pending);
}

}  // namespace modrail::cli
