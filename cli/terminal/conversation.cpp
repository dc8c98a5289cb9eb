#include "cli/terminal/conversation.hpp"

#include "modrail/events/secrets.hpp"

namespace modrail::cli {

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
  BOOST_OUTCOME_CO_TRY(int status, co_await Work(std::move(run)));
  const SessionState& state = session->state();
  while (unshown && (status == kExitDone || state.run->aborted_by) && !interrupts.must_exit() &&
         QueuedPromptOf(state) != nullptr) {
    // That format is one document.
    if (arguments.output_format != OutputFormat::kJson) view.ShowResult(*unshown, {}, true);
    unshown.reset();
    BOOST_OUTCOME_CO_TRY(status, co_await Work(session->RunQueuedPrompt()));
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
