#include <absl/cleanup/cleanup.h>

#include "engine/src/pipeline.hpp"
#include "engine/src/stations.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

constexpr std::size_t kParallelCallsMax = 16;

const ToolOutcome* OutcomeOf(const SessionState& state, const ToolUse& use) {
  const auto found = state.calls.find(use.id);
  return found != state.calls.end() && found->second.outcome ? &*found->second.outcome : nullptr;
}

// The first reason, in call order, that a call gave to end the run.
std::optional<std::string> HaltOf(const SessionState& state) {
  for (const ToolUse& use : state.run->batch) {
    if (const ToolOutcome* outcome = OutcomeOf(state, use); outcome != nullptr && outcome->halt) {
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
    const auto registered = leg.wiring.FindTool(batch[end].name);
    if (!registered || !registered->tool.read_only) break;
  }
  return std::max(end, first + 1);
}

Task<> RunCallAt(kernel::Scope scope, const ToolUse& use) {
  Leg& leg = Leg::Of(scope);
  if (OutcomeOf(leg.state(), use) != nullptr) co_return leg.journal().Claim(scope.key());
  co_await RunCall(scope, use, {});
}

// Says whether one of the calls waits. If they are `held`, they are judged and asked about, so that
// a person sees all questions at once, but only one that a person has approved runs.
Task<bool> RunGroup(Leg& leg, std::size_t first, std::size_t end, bool held) {
  std::vector<std::shared_ptr<Job>> calls;
  for (std::size_t index = first; index < end; ++index) {
    const ToolUse& use = leg.state().run->batch[index];
    const kernel::Scope scope =
        leg.RunStation("call").Extended(Concat(".", index + 1)).About(use.id);
    if (held) leg.held_calls.insert(scope.key());
    calls.push_back(Job::Start(leg.executor(), RunCallAt(scope, use)));
  }
  const absl::Cleanup release = [&leg] { leg.held_calls.clear(); };
  co_return co_await Job::Outlive(std::move(calls));
}

PostToolBatch BatchEvent(const SessionState& state) {
  PostToolBatch event;
  for (const ToolUse& use : state.run->batch) {
    event.tool_calls.push_back({use.name, use.input, ReplyFor(use.id, *OutcomeOf(state, use))});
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
  Feedback feedback = (co_await kernel::Ask(leg.RunStation("batch"), BatchEvent(state))).answer;
  if (feedback.block) feedback.context.push_back(*feedback.block);
  co_await CloseStation(leg, BatchFinished{std::move(feedback.context),
                                           feedback.halt ? feedback.halt : feedback.block});
}

}  // namespace modrail::engine
