#include "engine/src/loop/endings.hpp"

#include "engine/src/tools/pipeline.hpp"

namespace modrail::engine {

Task<> CloseStation(Leg& leg, RecordBody closing) {
  const bool run_ends = std::holds_alternative<RunEnded>(closing);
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

Task<> AwaitBackground(Leg& leg) {
  const auto is_at_work = [](const auto& each) { return each.second.is_at_work; };
  while (std::ranges::any_of(leg.subagents().background(), is_at_work))
    co_await leg.run().AwaitChange();
}

Task<> JoinBackground(Leg& leg) {
  co_await AwaitBackground(leg);
  for (const auto& [key, agent] : leg.subagents().background()) {
    if (agent.suspension) co_await leg.run().Suspend(*agent.suspension);
  }
}

// Its station lies outside the run, so that nothing there can suspend a run that is over.
Task<> AnnounceEnd(Leg& leg, RunEnded ended) {
  const RunState& run = *leg.state().run;
  if (!run.progress.started || !leg.HasHandlers(TurnComplete::kName) || leg.journal().failure())
    co_return;
  const kernel::Scope scope = leg.Station(Key::OfEnding(leg.state().runs, run.steps));
  if (!leg.run().NoteEnding(scope.key())) co_return;
  const auto ending = leg.run().EnterEnding(scope.key());
  const auto [answer, trace] =
      co_await kernel::Ask(scope, TurnComplete{leg.TurnId(), run.text, ended.status,
                                               std::move(ended.error), run.duration_ms, run.usage});
  if (const std::string key = scope.key() + "/text"; answer.text && answer.text != run.text)
    leg.journal().WriteOnce(key,
                            NoticeLogged{key, AnsweredBy(trace), Severity::kInfo, *answer.text});
  co_await leg.run().AwaitRelease();  // A handler need not await the compaction that it asks for.
}

Task<> EndRun(Leg& leg, RunEnded ended) {
  // A cancel has stopped them, and has waited for as long as it will.
  if (ended.status == RunStatus::kCompleted) {
    co_await JoinBackground(leg);
  } else if (!leg.state().run->progress.cancelling) {
    co_await AwaitBackground(leg);
  }
  co_await AnnounceEnd(leg, ended);
  co_await CloseStation(leg, std::move(ended));
}

}  // namespace modrail::engine
