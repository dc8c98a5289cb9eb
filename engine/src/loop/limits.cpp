#include "engine/src/loop/limits.hpp"

#include <absl/strings/str_format.h>

#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

std::int64_t TimeUsedMs(const Leg& leg) {
  if (!leg.state().run) return 0;  // A mod may start a subagent before the first.
  const RunState& run = *leg.state().run;
  const std::int64_t now_ms = leg.clock().NowMs();
  return run.duration_ms +
         std::max<std::int64_t>(now_ms - run.progress.counted_to_ms.value_or(now_ms), 0);
}

Error TimeIsUp(std::int64_t limit_ms) {
  return {ErrorCode::kMaxTime, absl::StrFormat("the run reached its limit of %g s",
                                               static_cast<double>(limit_ms) / 1000)};
}

std::optional<Error> ReachedCost(const Leg& root, double limit_usd) {
  const std::optional<double> cost = root.subagents().CostOfTree();
  if (!cost) {
    return Error{
        ErrorCode::kMaxCost,
        "the run has a limit on cost, but a reply came with no count of tokens or no price"};
  }
  if (*cost < limit_usd) return std::nullopt;
  return Error{ErrorCode::kMaxCost,
               absl::StrFormat("the run has cost $%.4f, and its limit is $%g", *cost, limit_usd)};
}

}  // namespace

std::optional<Error> ReachedLimit(const Leg& leg) {
  const Leg& root = leg.root();
  const Limits& limits = root.state().settings.limits;
  if (leg.parent() && leg.parent()->spawned.guards) return std::nullopt;
  if (limits.turns && leg.state().run->steps >= *limits.turns) {
    return Error{ErrorCode::kMaxTurns, Concat("the run reached its limit of ", *limits.turns,
                                              *limits.turns == 1 ? " turn" : " turns")};
  }
  if (limits.time_ms && TimeUsedMs(root) >= *limits.time_ms) return TimeIsUp(*limits.time_ms);
  return limits.cost_usd ? ReachedCost(root, *limits.cost_usd) : std::nullopt;
}

Task<> WatchLimits(Leg& leg, Clock::Alarm& alarm) {
  if (leg.root().state().settings.limits.cost_usd) co_await leg.subagents().LoadCosts();
  const Limits& limits = leg.state().settings.limits;
  if (!limits.time_ms || limits.suspend == true) co_return;
  const std::chrono::milliseconds left(
      std::max<std::int64_t>(*limits.time_ms - TimeUsedMs(leg), 0));
  alarm = leg.clock().After(leg.executor(), left, [&leg, limit_ms = *limits.time_ms] {
    leg.run().Cancel(TimeIsUp(limit_ms));
  });
}

void KeepTime(Leg& leg) {
  constexpr std::int64_t kTicksPerLimit = 100;
  const std::optional<std::int64_t>& limit_ms = leg.state().settings.limits.time_ms;
  if (limit_ms && leg.state().run_open() &&
      TimeUsedMs(leg) - leg.state().run->duration_ms > *limit_ms / kTicksPerLimit)
    leg.journal().Write(RunTicked());
}

Result<void> CheckPriced(const Wiring& wiring, const Limits& limits, const std::string& model) {
  if (!limits.cost_usd || FindPrice(wiring.prices, model) != nullptr) return Ok();
  return Error{ErrorCode::kInvalidArgument, Concat("a limit on cost needs a price for ", model,
                                                   R"(; add one to "prices" in the settings)")};
}

}  // namespace modrail::engine
