#include "engine/src/journal/effects.hpp"

#include "modrail/base/async.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::engine {
namespace {

Task<> WriteResultOf(Journal& journal, const Effect& effect, const EffectStarted& asked) {
  Result<Json> result = co_await effect.perform();
  EffectFinished finished{asked.key, asked.digest, asked.kind, asked.mod};
  if (const Result<void> fits = result ? CheckJson(result.value()) : result.error(); fits) {
    finished.value = std::move(result).value();
    finished.secrets = NameSecretsIn(finished.value, journal.secrets());
  } else {
    finished.error = fits.error();
  }
  journal.Write(std::move(finished));
}

}  // namespace

Task<Result<Json>> PerformEffect(Journal& journal, kernel::Scope scope, Effect effect) {
  const EffectStarted asked{scope.key(), journal.DigestOf(effect.kind, effect.request), effect.kind,
                            std::string(scope.origin())};
  const auto [course, recorded_at] =
      journal.Consult(asked.key, asked.digest, effect.safe_to_repeat);
  if (course == Course::kUseRecorded) co_return journal.RecordedValue(recorded_at);
  if (course != Course::kPerform) {
    co_return Error{ErrorCode::kOutcomeUnknown,
                    Concat("outcome unknown: the run was interrupted during ", effect.kind)};
  }
  // One that is safe needs no start, and so no commit: after a crash it is simply done again.
  std::optional<RecordBody> start;
  if (!effect.safe_to_repeat) {
    if (const EffectFinished* earlier = journal.driver().Precedent(asked))
      co_return earlier->error ? Result<Json>(*earlier->error) : earlier->value;
    if (const auto refusal = journal.driver().RefuseInBacktest(scope, "the effect " + effect.kind))
      co_return *refusal;
    if (Key(asked.key).is_ahead()) co_await Abandon();
    start = asked;
  }
  BOOST_OUTCOME_CO_TRY(co_await journal.Perform(asked.key, std::move(start),
                                                WriteResultOf(journal, effect, asked), &asked));
  co_return journal.RecordedValue(asked.key);
}

Task<Result<Json>> Remember(Journal& journal, kernel::Scope scope, std::string_view kind,
                            Json request, Json value) {
  co_return co_await PerformEffect(
      journal, std::move(scope),
      {std::string(kind), std::move(request), true,
       [&value]() -> Task<Result<Json>> { co_return std::move(value); }});
}

}  // namespace modrail::engine
