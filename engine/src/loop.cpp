// The agent's loop. It picks each station from the state alone, so resuming is loading.
#include "engine/src/loop.hpp"

#include "engine/src/inbox.hpp"
#include "engine/src/limits.hpp"
#include "engine/src/pipeline.hpp"
#include "engine/src/stations.hpp"
#include "engine/src/suspension.hpp"
#include "engine/src/tape.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

constexpr int kStopBlocksMax = 8;

Task<> EndBlocked(Leg& leg, std::string reason) {
  return CloseStation(leg,
                      RunEnded{RunStatus::kBlocked, Error{ErrorCode::kRefused, std::move(reason)}});
}

Task<> EndFailed(Leg& leg, Error error) {
  if (leg.journal().failure()) co_return;
  co_await kernel::Ask(leg.RunStation("failure"), StopFailure{error.code, error.message});
  co_await CloseStation(leg, RunEnded{RunStatus::kFailed, std::move(error)});
}

// The answer has a text only if it differs.
Task<PromptSubmit::Answer> JudgePrompt(kernel::Scope scope, std::string text) {
  auto answer = (co_await kernel::Raise(scope, PromptSubmit{text}, AskPromptHooks)).answer;
  if (answer.text == text) answer.text.reset();
  co_return answer;
}

Task<> SubmitPrompt(Leg& leg) {
  const kernel::Scope scope = leg.RunStation("prompt");
  if (const auto& agent = leg.state().agent) {
    auto briefing = co_await kernel::Ask(scope, SubagentStart{leg.info.id, agent->type});
    co_return co_await CloseStation(leg,
                                    PromptAccepted{.context = std::move(briefing.answer.context)});
  }
  auto answer = co_await JudgePrompt(scope, leg.state().run->prompt);
  if (answer.drop) co_return co_await EndBlocked(leg, std::move(*answer.drop));
  co_await CloseStation(leg, PromptAccepted{std::move(answer.text), std::move(answer.context)});
}

// Gives the model the oldest queued text that the guards let through. Says whether there was one.
// `station` is the one that comes next otherwise; in a replay, text that arrived during it waits.
Task<bool> Steer(Leg& leg, const kernel::Scope& station) {
  const Tape* tape = leg.journal().tape();
  while (!leg.state().steering.empty() && !leg.journal().failure() &&
         (tape == nullptr || tape->SteersNext(station.key()))) {
    const SteerQueued queued = leg.state().steering.front();
    const kernel::Scope scope =
        leg.Station(Concat("r", leg.state().runs, "/steer", queued.inbox_id));
    auto answer = co_await JudgePrompt(scope, queued.text);
    if (!answer.drop) {
      co_await CloseStation(leg, SteerDelivered{std::move(answer.text), std::move(answer.context)});
      co_return true;
    }
    leg.journal().Write(SteerDelivered{.drop = std::move(answer.drop)});
  }
  co_return false;
}

// Ends or suspends the run if it may not take another step. Says whether it may.
Task<bool> PassBoundary(Leg& leg) {
  if (leg.journal().tape() != nullptr)
    co_return co_await TakeInbox(leg), true;  // A limit is a cut there.
  for (Leg* each = &leg; each != nullptr;
       each = each->descent ? each->descent->parent.get() : nullptr)
    co_await TakeInbox(*each);
  const Leg& root = leg.root();
  if (const auto& failure = root.journal().failure()) leg.journal().Stop(*failure);
  const bool can_suspend = CanSuspend(leg.RunStation("step"));
  std::optional<Error> limit = ReachedLimit(leg);
  if (limit && root.state().settings.limits.suspend == true && can_suspend)
    co_await Suspend(leg, *limit);
  if (const auto own = leg.descent ? leg.descent->spawned.max_turns : std::nullopt;
      own && leg.state().run->steps >= *own) {
    limit =
        Error{ErrorCode::kMaxTurns, Concat("the subagent reached its limit of ", *own, " turns")};
  }
  if (limit) co_await CloseStation(leg, RunEnded{RunStatus::kFailed, limit});
  if (!limit && can_suspend && leg.preempted())
    co_await Suspend(leg, {ErrorCode::kPreempted, "the run was preempted"});
  co_return !limit && !leg.journal().failure();
}

// What lies between two steps is left out for one that an earlier leg got into.
Task<> TakeStep(Leg& leg) {
  Journal& journal = leg.journal();
  const kernel::Scope context = leg.RunStation("context");
  if (journal.HasBegun(leg.RunStation("step").key())) {
    journal.Claim(context.key());
  } else if (!co_await PassBoundary(leg) ||
             (!journal.HasBegun(context.key()) && co_await Steer(leg, context)) ||
             co_await MakeRoom(context)) {
    co_return;
  }
  const std::optional<ModelError> failure = co_await AskModel(leg);
  if (!failure) co_return;
  const Error error{failure->code, failure->message};
  if (error.code == ErrorCode::kContextOverflow && !leg.state().run->books.compacted) {
    co_return co_await CloseStation(leg, CompactionStarted{error});
  }
  co_await EndFailed(leg, error);
}

Task<Feedback> AskToStop(kernel::Scope scope) {
  const Leg& leg = Leg::Of(scope);
  const RunState& run = *leg.state().run;
  if (const auto& agent = leg.state().agent) {
    co_return (co_await kernel::Ask(
                   scope, SubagentStop{leg.info.id, agent->type, run.stop_blocks > 0, run.text}))
        .answer;
  }
  co_return (co_await kernel::Ask(scope, Stop{run.stop_blocks > 0, run.text})).answer;
}

// Steering keeps the run going, whether it comes before Stop or during it.
Task<> TryToStop(Leg& leg) {
  const RunState& run = *leg.state().run;
  if (run.error) co_return co_await EndFailed(leg, *run.error);
  const kernel::Scope scope = leg.RunStation("stop");
  co_await TakeInbox(leg);
  if (!leg.journal().HasBegun(scope.key()) && co_await Steer(leg, scope)) co_return;
  Feedback feedback = co_await AskToStop(scope);
  if (feedback.halt) co_return co_await EndBlocked(leg, std::move(*feedback.halt));
  if (feedback.block) feedback.context.insert(feedback.context.begin(), *feedback.block);
  if (!feedback.context.empty()) {
    if (run.stop_blocks < kStopBlocksMax) {
      co_return co_await CloseStation(leg, StopBlocked{std::move(feedback.context)});
    }
    leg.Warn(scope,
             Concat("Stop was blocked ", kStopBlocksMax, " times in a row, so the run ends"));
  }
  co_await TakeInbox(leg);
  if (!co_await Steer(leg, scope)) co_await CloseStation(leg, RunEnded{RunStatus::kCompleted});
}

Task<> NextStation(Leg& leg) {
  const RunState& run = *leg.state().run;
  switch (run.books.phase) {
    case Phase::kPrompt:
      return SubmitPrompt(leg);
    case Phase::kModel:
      return TakeStep(leg);
    case Phase::kTools:
      return RunBatch(leg);
    case Phase::kStop:
      return TryToStop(leg);
    case Phase::kCompact:
      return Compact(leg);
    case Phase::kCompacted:
      return FinishCompaction(leg);
    case Phase::kHalt:
      return EndBlocked(leg, run.error->message);
    case Phase::kDone:
      break;
  }
  return CloseStation(leg, RunEnded{RunStatus::kCompleted});
}

}  // namespace

Task<PromptSubmit::Answer> AskPromptHooks(kernel::Scope scope, const PromptSubmit& event) {
  const Feedback hooks = (co_await kernel::Ask(scope, UserPromptSubmit{event.text})).answer;
  if (hooks.halt || hooks.block)
    co_return PromptSubmit::Drop(hooks.halt ? *hooks.halt : *hooks.block);
  PromptSubmit::Answer answer{event.text, event.context};
  answer.context.insert(answer.context.end(), hooks.context.begin(), hooks.context.end());
  co_return answer;
}

Task<> Loop(std::shared_ptr<Leg> leg) {
  while (leg->state().run_open() && !leg->journal().failure()) {
    co_await NextStation(*leg);
    if (leg->journal().snapshot_due()) co_await leg->journal().SaveSnapshot();
  }
}

}  // namespace modrail::engine
