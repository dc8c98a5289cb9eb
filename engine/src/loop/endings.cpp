#include "engine/src/loop/endings.hpp"

#include "engine/src/session/notifications.hpp"
#include "engine/src/tools/pipeline.hpp"

namespace modrail::engine {
namespace {

Task<> OutwaitBackground(Leg& leg, RunStatus status) {
  if (status == RunStatus::kCompleted) co_return co_await JoinBackground(leg);
  // A cancel has stopped them, and has waited for as long as it will.
  while (!leg.state().run->progress.cancelling && MustAwaitBackground(leg))
    co_await leg.run().AwaitChange();
}

}  // namespace

namespace {

Task<> TellOfInterruption(kernel::Scope scope) {
  const Leg& leg = Leg::Of(scope);
  const RunState& run = *leg.state().run;
  if (leg.info().edition < 2 || leg.state().agent) co_return;
  Interrupt interrupt{.source = "system", .reason = "other"};
  if (!run.aborted_by) {
    co_await kernel::Ask(scope, SessionStop{run.progress.started});
    interrupt = {"user", "stop", leg.state().settings.surface};
  }
  if (run.progress.started) co_await kernel::Ask(scope, std::move(interrupt));
}

// As for turn.complete, its station lies outside the run.
Task<> TellOfIdleness(Leg& leg) {
  if (!leg.HasHandlers(SessionActivity::kName) || leg.journal().failure()) co_return;
  const kernel::Scope scope =
      leg.Station(Key::OfEnding(leg.state().runs, leg.state().run->steps)).Extended("/state");
  const auto ending = leg.run().EnterEnding(scope.key());
  co_await TellOfActivity(scope, {"idle"});
  co_await leg.run().AwaitRelease();
}

}  // namespace

Task<> CloseStation(Leg& leg, RecordBody closing) {
  const bool run_ends = std::holds_alternative<RunEnded>(closing);
  if (run_ends) co_await TellOfIdleness(leg);
  if (!leg.state().agents.empty())
    co_await leg.driver().Oversee(leg.subagents().EndOrphans(run_ends));
  leg.journal().ReportUnclaimed();
  std::vector<std::string> orphans;
  for (const auto& [id, call] : leg.state().calls) {
    if (call.requested_by && !leg.calls().HasExtensionCall(id)) orphans.push_back(id);
  }
  for (const std::string& id : orphans) AnswerInterrupted(leg, id, "the run went on without it");
  leg.journal().Write(std::move(closing));
}

// The model is told of the end of its own subagents, and so meets the limit at its next step.
Task<> CloseRun(Leg& leg, RunEnded ended) {
  for (const auto& [key, agent] : leg.state().agents) {
    const bool is_at_limit =
        agent.result && agent.result->error && agent.result->error->code == ErrorCode::kMaxCost;
    if (ended.status == RunStatus::kCompleted && is_at_limit && agent.spawned.spawned_by)
      ended = {RunStatus::kFailed, agent.result->error, agent.spawned.agent_id};
  }
  co_await CloseStation(leg, std::move(ended));
}

Task<> AwaitBackground(Leg& leg) {
  while (leg.subagents().HasWorkInBackground()) co_await leg.run().AwaitChange();
}

bool MustAwaitBackground(Leg& leg) {
  return !leg.LeavesBackground() &&
         (leg.subagents().HasWorkInBackground() || leg.driver().ExpectsSubagent());
}

Task<> JoinBackground(Leg& leg) {
  if (leg.LeavesBackground()) co_return;
  while (MustAwaitBackground(leg)) co_await leg.run().AwaitChange();
  for (const auto& [key, agent] : leg.subagents().background()) {
    if (agent.suspension) co_await leg.run().Suspend(*agent.suspension);
  }
}

// Its station lies outside the run, so that nothing there can suspend a run that is over.
Task<> AnnounceEnd(Leg& leg, RunEnded ended) {
  const RunState& run = *leg.state().run;
  leg.subagents().ending = ended;
  if (!run.progress.started || !leg.HasHandlers(TurnComplete::kName) || leg.journal().failure())
    co_return;
  const kernel::Scope scope = leg.Station(Key::OfEnding(leg.state().runs, run.steps));
  if (!leg.run().NoteEnding(scope.key())) co_return;
  const auto ending = leg.run().EnterEnding(scope.key());
  const EarlierTurns earlier = EarlierTurnsOf(leg.state());
  const auto [answer, trace] = co_await kernel::Ask(
      scope, TurnComplete{leg.TurnId(), run.text, ended.status, std::move(ended.error),
                          run.duration_ms - earlier.duration_ms,
                          earlier.count > 0 ? run.usage.Beyond(earlier.usage) : run.usage});
  if (const std::string key = scope.key() + "/text"; answer.text && answer.text != run.text)
    leg.journal().WriteOnce(key,
                            NoticeLogged{key, AnsweredBy(trace), Severity::kInfo, *answer.text});
  co_await leg.run().AwaitRelease();  // A handler need not await the compaction that it asks for.
}

// A subagent's turn.complete stands for all that it has set going.
Task<> EndRun(Leg& leg, RunEnded ended) {
  if (leg.parent()) co_await OutwaitBackground(leg, ended.status);
  if (ended.status == RunStatus::kCancelled && !leg.journal().failure())
    co_await TellOfInterruption(
        leg.Station(Key::OfEnding(leg.state().runs, leg.state().run->steps)));
  co_await AnnounceEnd(leg, ended);
  co_await OutwaitBackground(leg, ended.status);
  co_await CloseRun(leg, std::move(ended));
}

}  // namespace modrail::engine
