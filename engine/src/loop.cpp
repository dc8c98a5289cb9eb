// The agent's loop. It picks each station from the state alone, so resuming is loading.

#include "engine/src/loop.hpp"

#include "engine/src/pipeline.hpp"
#include "engine/src/stations.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

constexpr int kStopBlocksMax = 8;

void EndBlocked(Leg& leg, std::string reason) {
  CloseStation(leg, RunEnded{RunStatus::kBlocked, Error{ErrorCode::kRefused, std::move(reason)}});
}

Task<> EndFailed(Leg& leg, Error error) {
  if (leg.journal().failure()) co_return;
  co_await kernel::Ask(leg.RunStation("failure"), StopFailure{error.code, error.message});
  CloseStation(leg, RunEnded{RunStatus::kFailed, std::move(error)});
}

// The bottom of prompt.submit.
Task<PromptSubmit::Answer> AskPromptHooks(kernel::Scope scope, const PromptSubmit& event) {
  const Feedback hooks = (co_await kernel::Ask(scope, UserPromptSubmit{event.text})).answer;
  if (hooks.halt || hooks.block)
    co_return PromptSubmit::Drop(hooks.halt ? *hooks.halt : *hooks.block);
  PromptSubmit::Answer answer{event.text, event.context};
  answer.context.insert(answer.context.end(), hooks.context.begin(), hooks.context.end());
  co_return answer;
}

Task<> SubmitPrompt(Leg& leg) {
  const std::string& prompt = leg.state().run->prompt;
  auto answer =
      (co_await kernel::Raise(leg.RunStation("prompt"), PromptSubmit{prompt}, AskPromptHooks))
          .answer;
  if (answer.drop) co_return EndBlocked(leg, std::move(*answer.drop));
  if (answer.text == prompt) answer.text.reset();
  CloseStation(leg, PromptAccepted{std::move(answer.text), std::move(answer.context)});
}

Task<> TryToStop(Leg& leg) {
  const RunState& run = *leg.state().run;
  if (run.error) co_return co_await EndFailed(leg, *run.error);
  const kernel::Scope scope = leg.RunStation("stop");
  Feedback feedback = (co_await kernel::Ask(scope, Stop{run.stop_blocks > 0, run.text})).answer;
  if (feedback.halt) co_return EndBlocked(leg, std::move(*feedback.halt));
  if (feedback.block) feedback.context.insert(feedback.context.begin(), *feedback.block);
  if (!feedback.context.empty()) {
    if (run.stop_blocks < kStopBlocksMax) {
      co_return CloseStation(leg, StopBlocked{std::move(feedback.context)});
    }
    leg.Warn(scope,
             Concat("Stop was blocked ", kStopBlocksMax, " times in a row, so the run ends"));
  }
  CloseStation(leg, RunEnded{RunStatus::kCompleted});
}

Task<> Loop(std::shared_ptr<Leg> leg) {
  const SessionState& state = leg->state();
  while (state.run_open() && !leg->journal().failure()) {
    switch (state.run->phase) {
      case Phase::kPrompt:
        co_await SubmitPrompt(*leg);
        break;
      case Phase::kModel:
        if (const auto error = co_await AskModel(*leg)) {
          co_await EndFailed(*leg, {error->code, error->message});
        }
        break;
      case Phase::kTools:
        co_await RunBatch(*leg);
        break;
      case Phase::kStop:
        co_await TryToStop(*leg);
        break;
      case Phase::kHalt:
        EndBlocked(*leg, state.run->error->message);
        break;
    }
  }
}

// Ends a run whose loop was thrown out of, leaving no call without an answer.
void EndAbruptly(Leg& leg, const std::exception_ptr& exception) {
  const bool cancelled = IsCancellation(exception);
  const std::string cause = cancelled ? "the run was cancelled" : ExceptionMessage(exception);
  for (const ToolUse& use : leg.state().run->batch) AnswerInterrupted(leg, use.id, cause);
  CloseStation(leg,
               RunEnded{cancelled ? RunStatus::kCancelled : RunStatus::kFailed,
                        Error{cancelled ? ErrorCode::kCancelled : ErrorCode::kInternal, cause}});
}

Result<void> CheckCanRun(const Leg& leg, const std::optional<std::string>& prompt) {
  const std::string session = "the session \"" + leg.info.id + "\" ";
  if (leg.closing) return Error{ErrorCode::kInvalidArgument, session + "is closed"};
  if (leg.run_job) return Error{ErrorCode::kBusy, session + "is busy with a run"};
  if (leg.journal().failure()) return *leg.journal().failure();
  if (!prompt) {
    return leg.state().run ? Ok() : Error{ErrorCode::kNotFound, session + "has no run to resume"};
  }
  if (leg.state().run_open()) {
    return Error{ErrorCode::kConflict, session + "has a run that was interrupted; resume it first"};
  }
  return CheckPrompt(*prompt);
}

Task<> RunToEnd(std::shared_ptr<Leg> leg) {
  std::exception_ptr exception;
  try {
    co_return co_await Loop(leg);
  } catch (...) {
    exception = std::current_exception();
  }
  co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
  co_await leg->StopWork();
  EndAbruptly(*leg, exception);
}

}  // namespace

Task<Result<RunResult>> RunLeg(std::shared_ptr<Leg> leg, std::optional<std::string> prompt) {
  BOOST_OUTCOME_CO_TRY(CheckCanRun(*leg, prompt));
  if (prompt) leg->journal().Write(RunStarted{std::move(*prompt)});
  const auto job =
      Job::Start(leg->executor(), RunToEnd(leg), [leg] { leg->run_changed.NotifyAll(); });
  leg->run_job = job;
  // From here on the caller's cancellation goes to the job, and this task sees the run to its end.
  co_await asio::this_coro::reset_cancellation_state(
      [weak = std::weak_ptr(job)](asio::cancellation_type) {
        if (const auto running = weak.lock()) running->Cancel();
        return asio::cancellation_type::none;
      });
  while (!job->done()) co_await leg->run_changed.Wait();
  const Result<void> committed = co_await leg->journal().Commit();
  leg->run_job.reset();
  leg->run_changed.NotifyAll();
  BOOST_OUTCOME_CO_TRY(committed);
  co_return ResultOf(leg->info.id, leg->state());
}

}  // namespace modrail::engine
