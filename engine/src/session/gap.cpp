#include "engine/src/session/gap.hpp"

#include "engine/src/journal/effects.hpp"
#include "engine/src/session/suspension.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

// Why no waiting can help, if so.
const char* ObstacleTo(const kernel::Scope& scope, IfTurnRuns course) {
  Leg& leg = Leg::Of(scope);
  const RunControl& run = leg.run();
  const SessionState& state = leg.state();
  if (state.agent || state.settings.external == true)
    return "the conversation is not this session's to change";
  if (run.is_closing()) return "the session is closing";
  if (run.IsWithinHold(scope.key())) return "it comes under a call that holds the conversation";
  if (run.is_opening() && Key(scope.key()).kind() != Key::Kind::kTimer)
    return "the session's start waits for this handler; ask from a timer";
  if (InRun(scope)) return "the turn waits for this handler; ask from turn.complete or a timer";
  if (!state.run_open() || run.is_ending()) return nullptr;
  if (!run.is_running()) return "the last run is unfinished";
  return course == IfTurnRuns::kFail && state.run->progress.started
             ? "a turn is running; ask from turn.complete"
             : nullptr;
}

bool IsBetweenTurns(const kernel::Scope& scope) {
  const RunControl& run = Leg::Of(scope).run();
  return !run.is_held() && !run.is_opening() &&
         (!run.is_running() || run.IsWithinEnding(scope.key()));
}

}  // namespace

Task<Result<Gap>> AwaitGap(kernel::Scope scope, std::string what, IfTurnRuns course) {
  Leg& leg = Leg::Of(scope);
  if (const auto refusal = leg.driver().RefuseInBacktest(scope, "a change between turns"))
    co_return *refusal;
  Gap gap;
  const auto wait = [&]() -> Task<Result<Json>> {
    // A turn that begins meanwhile is no reason to fail one who came in time.
    for (;; course = IfTurnRuns::kWait) {
      if (const char* obstacle = ObstacleTo(scope, course))
        co_return Error{ErrorCode::kConflict, Concat("cannot ", what, " now: ", obstacle)};
      if (IsBetweenTurns(scope)) break;
      co_await leg.run().AwaitChange();
    }
    gap.hold = leg.run().Hold(scope.key());
    co_return Json(leg.state().conversation.tokens);
  };
  BOOST_OUTCOME_CO_TRY(const Json tokens,
                       co_await PerformEffect(leg.journal(), scope.Extended("/gap"),
                                              {"session.gap", what, true, wait}));
  if (!gap.hold) gap.hold = leg.run().Hold(scope.key());
  gap.tokens = tokens.is_number_integer() ? tokens.get<std::int64_t>() : 0;
  co_return gap;
}

}  // namespace modrail::engine
