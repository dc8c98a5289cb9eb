#include "engine/src/replay/dry_run_driver.hpp"

#include "engine/src/host/mod_values.hpp"
#include "engine/src/journal/record_fields.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

using kernel::Scope;

Task<Result<Json>> Answers(Result<Json> value) { co_return value; }

template <class E, class F>
void StandIn(Wiring& wiring, F serve) {
  wiring.stand_ins[E::kName] = [serve](const Scope& scope, const void* event) {
    return serve(scope, *static_cast<const E*>(event));
  };
}

template <class E>
void Needs(Wiring& wiring, const char* what) {
  StandIn<E>(wiring, [what](const Scope& scope, const E&) {
    return Answers(*JournalOf(scope).driver().RefuseInBacktest(scope, what));
  });
}

// A mod's store is state here, under a name that no mod can have.
std::string ScratchOwner(const std::string& mod) { return mod + "/store"; }

// The handler, and which of its host calls it is. That is the same in a run and in a backtest.
std::string_view PlaceInHandler(std::string_view key) {
  const std::size_t hash = key.rfind('#');
  return hash == std::string_view::npos ? "" : key.substr(key.rfind('/', hash));
}

template <class E>
const EffectFinished* PrecedentOf(const Scope& scope, const E& event) {
  const Journal& journal = JournalOf(scope);
  const EffectFinished* earlier = journal.driver().Precedent(
      {scope.key(), journal.DigestOf(E::kName, ToJson(event)), std::string(E::kName)});
  return earlier != nullptr && !earlier->error ? earlier : nullptr;
}

// A value begins as the session found it, if the mod read it there.
Task<Result<Json>> GetScratch(const Scope& scope, const StoreGet& event) {
  const std::string owner = ScratchOwner(event.origin);
  if (const EffectFinished* earlier = PrecedentOf(scope, event)) {
    if (const auto found = FromJson<StateValue>(earlier->value))
      JournalOf(scope).state_for_driver().mod_state[owner].try_emplace(event.key, found.value());
  }
  return GetState(scope, {.mod = owner, .key = event.key});
}

Task<Result<Json>> TellTime(const Scope& scope, const ClockNow& event) {
  const EffectFinished* earlier = PrecedentOf(scope, event);
  const auto& driver = static_cast<const DryRunDriver&>(JournalOf(scope).driver());
  return Answers(earlier != nullptr ? earlier->value : Json(driver.TimeAt(scope)));
}

Task<Result<Json>> SetScratch(const Scope& scope, const std::string& mod, StateSet event) {
  event.origin = ScratchOwner(mod);
  const Result<void> fits = CheckStorable(JournalOf(scope), event.key, event.value);
  return fits ? SetState(scope, std::move(event)) : Answers(fits.error());
}

Task<Result<Json>> ListScratch(const Scope& scope, const StoreKeys& event) {
  Json keys = Json::array();
  const ModState& all = StateOf(scope).mod_state;
  if (const auto own = all.find(ScratchOwner(event.origin)); own != all.end()) {
    for (const auto& [key, entry] : own->second) {
      if (!entry.value.is_null()) keys.push_back(key);
    }
  }
  return Answers(std::move(keys));
}

}  // namespace

void DryRunDriver::Describe(SessionInfo& info) const {
  info.mode = SessionMode::kBacktest;
  info.is_recorded = false;
}

void DryRunDriver::Write(Record record, const std::string&) {
  if (!journal_.secrets().empty()) (void)EncodeRecord(record, journal_.secrets());  // To mask it.
  Evolve(journal_.state_for_driver(), record);
  if (!IsAnyOf<HandlerActed, HandlerFailed>(record)) return;
  std::vector<Record>& trace = traces_[std::string(KeyOf(record).station().text())];
  trace.push_back(std::move(record));
}

std::optional<Error> DryRunDriver::RefuseInBacktest(const Scope& scope, std::string_view what) {
  needs_.try_emplace(std::string(Key(scope.key()).station().text()),
                     Need{std::string(scope.origin()), Concat("it needs ", what)});
  return Error{ErrorCode::kRefused, Concat("a backtest does not allow ", what)};
}

const EffectFinished* DryRunDriver::Precedent(const EffectStarted& asked) const {
  const auto past = pasts_.find(Key(asked.key).station().text());
  if (past == pasts_.end()) return nullptr;
  for (const Record& record : past->second.records) {
    const auto* earlier = record.As<EffectFinished>();
    if (earlier != nullptr && earlier->digest == asked.digest && !Key(earlier->key).is_ahead() &&
        PlaceInHandler(earlier->key) == PlaceInHandler(asked.key))
      return earlier;
  }
  return nullptr;
}

std::int64_t DryRunDriver::TimeAt(const Scope& scope) const {
  const auto past = pasts_.find(Key(scope.key()).station().text());
  const bool is_known = past != pasts_.end() && past->second.time_ms > 0;
  return is_known ? past->second.time_ms : Leg::Of(scope).clock().NowMs();
}

std::optional<DryRunDriver::Need> DryRunDriver::TakeNeed(const std::string& key) {
  const auto need = needs_.extract(key);
  return need ? std::optional(need.mapped()) : std::nullopt;
}

std::vector<Record> DryRunDriver::TakeTrace(const std::string& key) {
  pasts_.erase(key);
  const auto trace = traces_.extract(key);
  return trace ? std::move(trace.mapped()) : std::vector<Record>();
}

void StandInForHost(Wiring& wiring) {
  Needs<UiAsk>(wiring, "a person");
  Needs<ModelComplete>(wiring, "a model");
  Needs<SessionMessages>(wiring, "the conversation");
  Needs<SessionUsage>(wiring, "the session's usage");
  Needs<PromptMeasure>(wiring, "the session's system prompt");
  StandIn<ClockSleep>(wiring,
                      [](const Scope&, const ClockSleep&) { return Answers(Json::object()); });
  StandIn<ClockAfter>(wiring, [](const Scope&, const ClockAfter&) {
    return Answers(Error{ErrorCode::kRefused, "a backtest has no timers"});
  });
  StandIn<StoreKeys>(wiring, ListScratch);
  StandIn<StoreGet>(wiring, GetScratch);
  StandIn<ClockNow>(wiring, TellTime);
  StandIn<StoreSet>(wiring, [](const Scope& scope, const StoreSet& event) {
    return SetScratch(scope, event.origin, {"", event.key, event.value, event.if_version});
  });
  StandIn<StoreDelete>(wiring, [](const Scope& scope, const StoreDelete& event) {
    return SetScratch(scope, event.origin, {"", event.key, nullptr, event.if_version});
  });
}

}  // namespace modrail::engine
