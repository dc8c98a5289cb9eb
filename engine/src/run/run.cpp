#include "engine/src/run/run.hpp"

#include "engine/src/loop/endings.hpp"
#include "engine/src/loop/limits.hpp"
#include "engine/src/loop/stations.hpp"
#include "engine/src/tools/pipeline.hpp"

namespace modrail::engine {
namespace {

Result<void> CheckCanRun(Leg& leg, const RunOrder& order) {
  const std::string session = "the session \"" + leg.info().id + "\" ";
  const SessionState& state = leg.state();
  if (leg.run().is_closing()) return Error{ErrorCode::kInvalidArgument, session + "is closed"};
  if (leg.run().is_running()) return Error{ErrorCode::kBusy, session + "is busy with a run"};
  if (leg.journal().failure()) return *leg.journal().failure();
  if (!order.start)
    return state.run ? Ok() : Error{ErrorCode::kNotFound, session + "has no run to resume"};
  if (state.run_open()) {
    const char* how =
        state.run->status == RunStatus::kSuspended ? "is suspended" : "was interrupted";
    return Error{ErrorCode::kConflict,
                 session + "has a run that " + how + "; resume it first, or cancel it"};
  }
  return order.start->compacts && order.start->prompt.size() <= kPromptBytesMax
             ? Ok()
             : CheckPrompt(order.start->prompt);
}

// Goes round the loop until the run ends or must wait.
Task<> GoRound(std::shared_ptr<Leg> leg) {
  const SessionState& state = leg->state();
  std::int64_t inbox_id = 0;  // At the start of this round.
  const auto is_newly_answered = [&](const auto& each) {
    return each.second.answer && each.second.answer->inbox_id > inbox_id;
  };
  // An answer may arrive after its call has been abandoned. Another round takes it up, so that the
  // run is not suspended for an answer that it has.
  do {
    leg->run().TakeSuspension();
    inbox_id = state.inbox_id;
    if (const auto& take_up = leg->given().take_up_agents) take_up(*leg);
    if (!co_await Job::Outlive({Job::Start(leg->executor(), Loop(leg))})) co_return;
    co_await AwaitBackground(*leg);  // Closing the session would cancel them.
    co_await leg->TakeInbox();       // Other calls may have run for long since one began to wait.
    if (state.run->progress.cancelling) ThrowCancelled();
  } while (std::ranges::any_of(state.approvals, is_newly_answered) && !leg->journal().failure());
  leg->journal().Write(leg->run().TakeSuspension().value_or(
      RunSuspended{{ErrorCode::kInternal, "a mod abandoned its task"}}));
}

// Ends a run whose loop was thrown out of, leaving no call without an answer.
Task<> EndAbruptly(Leg& leg, std::exception_ptr exception) {
  RunEnded ended{RunStatus::kFailed, Error{ErrorCode::kInternal, ExceptionMessage(exception)}};
  if (leg.state().run->progress.overrun) {
    ended.error = leg.state().run->progress.overrun;
  } else if (IsCancellation(exception)) {
    ended = {RunStatus::kCancelled, Error{ErrorCode::kCancelled, "the run was cancelled"}};
  }
  if (!leg.state().run_open()) co_return;
  for (const ToolUse& use : leg.state().run->batch)
    AnswerInterrupted(leg, use.id, ended.error->message);
  co_await EndRun(leg, std::move(ended));
}

Task<> RunToEnd(std::shared_ptr<Leg> leg, RunOrder order) {
  const auto warm = leg->jobs().KeepWarm();
  const auto on_round = [leg] {
    KeepTime(*leg);
    return leg->TakeInbox();
  };
  const auto watched = std::make_shared<Condition>(leg->executor());
  const auto watcher = Job::Start(leg->executor(), leg->driver().WatchInputs(on_round),
                                  [watched] { watched->NotifyAll(); });
  std::exception_ptr exception;
  try {
    if (!order.start) co_await leg->TakeInbox();
    if (leg->state().run->progress.cancelling) ThrowCancelled();
    Clock::Alarm alarm;
    co_await leg->driver().Oversee(WatchLimits(*leg, alarm));
    co_await GoRound(leg);
  } catch (...) {
    exception = std::current_exception();
  }
  // A cancelled run must still be given its end, and each co_await would throw.
  co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
  watcher->Cancel();
  if (exception) {
    co_await leg->StopWork();
    co_await EndAbruptly(*leg, exception);
  }
  while (!watcher->done()) co_await watched->Wait();
}

Task<Result<RunResult>> AcquireAndCancel(std::shared_ptr<Leg> leg, LiveDriver& driver,
                                         std::optional<std::int64_t> run_seq,
                                         std::optional<Error> failure) {
  co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
  const Result<void> acquired = co_await driver.Acquire();
  const std::optional<RunState>& run = leg->state().run;
  Result<RunResult> result = Error{ErrorCode::kBusy, "another run has begun"};
  if (acquired && (!run_seq || (run && run->progress.seq == run_seq)))
    result = co_await RunLeg(leg, {.cancels = true, .failure = std::move(failure)});
  // Also if Acquire failed, which it may do after it has taken the lock.
  const Result<void> released = co_await driver.Release();
  BOOST_OUTCOME_CO_TRY(acquired);
  BOOST_OUTCOME_CO_TRY(released);
  co_return result;
}

}  // namespace

Task<Result<RunResult>> RunLeg(std::shared_ptr<Leg> leg, RunOrder order) {
  if (leg->run().is_held() && !leg->run().is_running()) co_await leg->run().AwaitRelease();
  if (order.takes_queued) {
    const SteerQueued* queued = QueuedPromptOf(leg->state());
    if (queued == nullptr) co_return Error{ErrorCode::kNotFound, "no prompt of a mod's waits"};
    order.start = RunStarted{.prompt = queued->text, .origin = queued->origin};
  }
  if (order.start && leg->state().run_open() && !leg->run().is_running() &&
      !leg->run().is_closing()) {
    // A cancel may have come while this process had the lock and nothing ran.
    co_await leg->TakeInbox();
    if (leg->state().run->progress.cancelling) {
      BOOST_OUTCOME_CO_TRY(co_await RunLeg(leg, {}));
    }
  }
  BOOST_OUTCOME_CO_TRY(CheckCanRun(*leg, order));
  if (!order.start && !leg->state().run_open()) co_return ResultOf(leg->info().id, leg->state());
  leg->journal().Write(order.start ? RecordBody(*order.start) : RunResumed(), order.task_id);
  if (const auto& failure = leg->journal().failure()) co_return *failure;
  if (order.cancels) leg->journal().Write(CancelRequested{.overrun = order.failure});
  leg->run().Start(RunToEnd(leg, std::move(order)));
  // From here on the caller's cancellation goes to the job, and this task sees the run to its end.
  co_await asio::this_coro::reset_cancellation_state(
      [weak = std::weak_ptr(leg)](asio::cancellation_type) {
        if (const auto running = weak.lock()) running->run().Cancel();
        return asio::cancellation_type::none;
      });
  co_await leg->run().AwaitWork();
  const Result<void> committed = co_await leg->journal().Commit();
  leg->run().Finish();
  BOOST_OUTCOME_CO_TRY(committed);
  co_return ResultOf(leg->info().id, leg->state());
}

// As a job, which cannot be left with the lock taken.
Task<Result<RunResult>> CancelUnattended(std::shared_ptr<const RunnerOptions> runner,
                                         std::string session_id,
                                         std::optional<std::int64_t> run_seq,
                                         std::optional<Error> failure) {
  const auto executor = co_await asio::this_coro::executor;
  const auto [leg, driver] = MakeLiveLeg(executor, {std::move(runner), std::move(session_id)});
  std::optional<Result<RunResult>> result;
  co_await Job::Join({Job::Start(
      executor, StoreResult(AcquireAndCancel(leg, driver, run_seq, std::move(failure)), result))});
  co_return std::move(*result);
}

LiveLeg MakeLiveLeg(const asio::any_io_executor& executor, LegOptions options) {
  options.cancel_subagent = [runner = options.runner](std::string id) {
    return CancelUnattended(runner, std::move(id));
  };
  const auto leg = std::make_shared<Leg>(executor, std::move(options));
  return {leg, leg->journal().Drive<LiveDriver>(executor, leg->jobs(),
                                                leg->given().subscriber.on_record)};
}

}  // namespace modrail::engine
