#include "engine/src/loop/endings.hpp"
#include "engine/src/loop/stations.hpp"
#include "engine/src/session/notifications.hpp"
#include "engine/src/tools/approval.hpp"
#include "engine/src/tools/pipeline.hpp"

namespace modrail::engine {
namespace {

constexpr std::size_t kParallelCallsMax = 16;

// The first reason, in call order, that a call gave to end the run.
std::optional<std::string> HaltOf(const SessionState& state) {
  for (const ToolUse& use : state.run->batch) {
    if (const ToolOutcome* outcome = state.OutcomeOf(use.id); outcome != nullptr && outcome->halt) {
      return outcome->halt;
    }
  }
  return std::nullopt;
}

// The end of the calls that run together with the one at `first`.
std::size_t EndOfGroup(const Leg& leg, std::size_t first) {
  const std::vector<ToolUse>& batch = leg.state().run->batch;
  std::size_t end = first;
  for (; end < batch.size() && end - first < kParallelCallsMax; ++end) {
    const auto registered = leg.wiring().FindTool(batch[end].name);
    if (!registered || !registered->tool.read_only || registered->tool.runs_alone) break;
    if (registered->tool.delegates != leg.wiring().FindTool(batch[first].name)->tool.delegates)
      break;
  }
  return std::max(end, first + 1);
}

// Behind a call that waits, only one that has been answered, or has begun, goes on.
Task<> RunCallAt(kernel::Scope scope, const ToolUse& use, bool behind) {
  Leg& leg = Leg::Of(scope);
  if (leg.state().OutcomeOf(use.id) != nullptr) co_return leg.journal().Claim(scope.key());
  const ApprovalState* approval = FindApproval(scope);
  if (!behind || (approval != nullptr && approval->answer) ||
      leg.state().effects.contains(scope.key())) {
    co_await RunCall(scope, use, {});
  } else if (approval == nullptr) {
    co_await LookAhead(scope, use);
  }
}

// Says whether one of the calls waits.
Task<bool> RunGroup(Leg& leg, std::size_t first, std::size_t end, bool behind) {
  std::vector<std::shared_ptr<Job>> calls;
  for (std::size_t index = first; index < end; ++index) {
    const RunState& run = *leg.state().run;
    const ToolUse& use = run.batch[index];
    const kernel::Scope scope =
        leg.Station(Key::OfCall(leg.state().runs, run.steps, run.progress.detours, index))
            .About(use.id);
    calls.push_back(leg.jobs().Start(leg.executor(), RunCallAt(scope, use, behind)));
  }
  // Join would abandon the batch with the call that waits, before those behind it are looked at.
  return Job::Outlive(std::move(calls));
}

PostToolBatch BatchEvent(const SessionState& state) {
  PostToolBatch event;
  for (const ToolUse& use : state.run->batch) {
    event.tool_calls.push_back({use.name, use.input, ReplyFor(use.id, *state.OutcomeOf(use.id))});
  }
  return event;
}

}  // namespace

Task<> RunBatch(Leg& leg) {
  const SessionState& state = leg.state();
  bool waits = false;
  for (std::size_t first = 0; first < state.run->batch.size() && !HaltOf(state);) {
    const std::size_t end = EndOfGroup(leg, first);
    waits = co_await RunGroup(leg, first, end, waits) || waits;
    first = end;
    if (leg.journal().failure()) co_return;
  }
  if (auto halt = HaltOf(state)) {
    for (const ToolUse& use : state.run->batch)
      AnswerInterrupted(leg, use.id, "a mod halted the run");
    co_return co_await CloseStation(leg, BatchFinished{.halt = std::move(halt)});
  }
  if (waits) co_await Abandon();
  Feedback feedback;
  if (leg.HasHandlers(PostToolBatch::kName))
    feedback = (co_await kernel::Ask(leg.RunStation("batch"), BatchEvent(state))).answer;
  if (feedback.block) feedback.context.push_back(*feedback.block);
  if (!feedback.context.empty()) co_await AppendContext(leg.RunStation("batch"), feedback.context);
  co_await CloseStation(leg, BatchFinished{std::move(feedback.context),
                                           feedback.halt ? feedback.halt : feedback.block});
}

}  // namespace modrail::engine
