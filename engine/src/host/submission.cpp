#include "engine/src/host/submission.hpp"

#include <absl/cleanup/cleanup.h>

#include "engine/src/journal/effects.hpp"
#include "engine/src/loop/commands.hpp"
#include "engine/src/session/suspension.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

// Whether a turn, or the opening before one, waits for the handler that calls at `scope`.
bool IsAwaitedByTurn(const kernel::Scope& scope) {
  return InRun(scope) ||
         (Leg::Of(scope).run().is_opening() && Key(scope.key()).kind() != Key::Kind::kTimer);
}

// Whether the prompt of the call at `key` is queued, or is being judged.
bool IsYetToEnter(const SessionState& state, const std::string& key) {
  const auto is_its = [&key](const std::optional<std::string>& queued) {
    return queued && Key(*queued).IsAtOrBeneath(key);
  };
  return std::ranges::any_of(state.steering, is_its, &SteerQueued::key) ||
         (state.run_open() && state.run->progress.phase == Phase::kPrompt &&
          is_its(state.run->progress.prompt_key));
}

Task<bool> AwaitNews(RunControl& run) {
  co_await run.AwaitChange();
  co_return true;
}

// If it gives up, the prompt is still in the log, so the mod must not take it for lost.
Task<Result<Json>> AwaitEntry(Leg& leg, std::string key) {
  // The handler that keeps the next turn from beginning may be waiting for this very call.
  constexpr std::chrono::seconds kPatienceWithHandler{1};
  RunControl& run = leg.run();
  while (IsYetToEnter(leg.state(), key) && !run.is_closing()) {
    const bool is_held_up = run.is_ending() || run.is_opening();
    const bool has_news =
        (co_await leg.clock().Within(kPatienceWithHandler, AwaitNews(run))).has_value();
    if (!has_news && is_held_up && (run.is_ending() || run.is_opening())) break;
  }
  co_return ToJson(leg.awaited_prompts().at(key));
}

}  // namespace

bool PromptsTheTop(const kernel::Scope& scope, const std::string& mod) {
  const Leg& leg = Leg::Of(scope);
  return leg.parent() && leg.root().wiring().shared_mods.contains(mod);
}

Task<Result<PromptSubmit::Answer>> SubmitForMod(
    kernel::Scope scope, PromptQueue prompt, bool is_detached,
    std::function<Task<Result<std::any>>(PromptQueue)> raise) {
  Leg& leg = Leg::Of(scope);
  const bool goes_up = PromptsTheTop(scope, prompt.origin);
  if (const auto call = CommandIn(goes_up ? leg.root() : leg, prompt.text))
    co_return Error{ErrorCode::kInvalidArgument,
                    Concat("the prompt would run /", call->name, "; use command.run for that")};
  // Whether a handler has ended by now depends on timing, so that leaves a record. One that has not
  // may be about to, and its prompt must be queued before that, with no wait for a record.
  const kernel::Scope caller = scope.Extended("/caller");
  const bool was_detached = leg.driver().Asks(caller.key(), is_detached);
  if (was_detached) {
    BOOST_OUTCOME_CO_TRY(
        co_await Remember(leg.journal(), caller, "prompt.detached", nullptr, true));
  }
  if (goes_up || was_detached || !IsAwaitedByTurn(scope)) prompt.own_turn = true;
  PromptSubmit::Answer& fate = leg.awaited_prompts()[scope.key()];
  fate = {.text = prompt.text};
  const absl::Cleanup forget = [&] { leg.awaited_prompts().erase(scope.key()); };
  if (const Result<std::any> raised = co_await raise(std::move(prompt)); !raised)
    co_return raised.error();
  const bool has_no_turns = !leg.info().is_recorded && leg.info().performs_effects;
  if (!was_detached || leg.parent() || has_no_turns) co_return fate;
  const auto wait = [&] { return AwaitEntry(leg, scope.key()); };
  BOOST_OUTCOME_CO_TRY(const Json entry,
                       co_await PerformEffect(leg.journal(), scope.Extended("/entry"),
                                              {"prompt.entry", nullptr, true, wait}));
  co_return FromJson<PromptSubmit::Answer>(entry);
}

}  // namespace modrail::engine
