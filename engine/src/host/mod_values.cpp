#include "engine/src/host/mod_values.hpp"

#include "engine/src/journal/effects.hpp"
#include "engine/src/session/suspension.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::engine {
namespace {

constexpr std::size_t kStoreKeyBytesMax = 1024;

StateValue ValueOf(const SessionState& state, const std::string& mod, const std::string& key) {
  const ModState& all = state.mod_state;
  const auto own = all.find(mod);
  if (own == all.end()) return {};
  // The state has the key as its record does, which is valid UTF-8.
  const auto found = own->second.find(ValidUtf8(key));
  return found == own->second.end() ? StateValue{} : found->second;
}

// The journal that has the state of `mod`.
Journal& KeeperOf(const kernel::Scope& scope, const std::string& mod) {
  const Leg& root = Leg::Of(scope).root();
  return root.wiring().shared_mods.contains(mod) ? root.journal() : JournalOf(scope);
}

// The write is durable before the subagent records its outcome, and `key` finds it again if the
// process dies in between.
Task<Result<Json>> SetForSubagent(Journal& keeper, std::string key, std::string digest,
                                  StateSet event) {
  if (!keeper.state().effects.contains(key)) {
    const std::int64_t version = ValueOf(keeper.state(), event.origin, event.key).version;
    if (event.if_version.value_or(version) != version)
      co_return ToJson(StateChange{false, version});
    keeper.Write(StateWritten{key, digest, event.origin, event.key, event.value,
                              NameSecretsIn(event.value, keeper.secrets())});
  }
  Result<Json> change = keeper.RecordedValue(key);
  BOOST_OUTCOME_CO_TRY(co_await keeper.Commit());
  co_return change;
}

ModStore StoreOf(const Leg& leg, const std::string& mod) {
  return {leg.state().settings.principal.value_or(""), mod};
}

template <class T>
Task<Result<Json>> AsJson(Task<Result<T>> task) {
  BOOST_OUTCOME_CO_TRY(const T value, co_await std::move(task));
  co_return ToJson(value);
}

}  // namespace

Task<Result<Json>> GetState(const kernel::Scope& scope, const StateGet& event) {
  WiringOf(scope).prompt.NoteRead(scope.key(), event);
  StateValue stored = ValueOf(KeeperOf(scope, event.mod).state(), event.mod, event.key);
  const StateValue whole{JournalOf(scope).Unmasked(std::move(stored.value), stored.secrets),
                         stored.version};
  return Remember(JournalOf(scope), scope, StateGet::kName, ToJson(event), ToJson(whole));
}

Task<Result<Json>> SetState(kernel::Scope scope, StateSet event) {
  BOOST_OUTCOME_CO_TRY(CheckJson(event.value));
  Journal& journal = JournalOf(scope);
  if (journal.HasSecret(event.key))
    co_return Error{ErrorCode::kRefused, "the key holds a secret, and keys are not masked"};
  const std::string digest = journal.DigestOf(StateSet::kName, ToJson(event));
  if (Journal& keeper = KeeperOf(scope, event.origin); &keeper != &journal) {
    const std::string key = Key::OfSubagent(Leg::Of(scope).info().id, scope.key(), digest);
    const auto write = [&] { return SetForSubagent(keeper, key, digest, event); };
    co_return co_await PerformEffect(journal, scope,
                                     {std::string(StateSet::kName), ToJson(event), true, write});
  }
  journal.driver().TakeWritesBefore(scope.key());
  if (journal.Consult(scope.key(), digest, /*safe_to_repeat=*/true).course == Course::kPerform) {
    const std::int64_t version = ValueOf(StateOf(scope), event.origin, event.key).version;
    if (event.if_version.value_or(version) != version)
      co_return co_await Remember(JournalOf(scope), scope, StateSet::kName, ToJson(event),
                                  ToJson(StateChange{false, version}));
    journal.Write(StateWritten{scope.key(), digest, event.origin, event.key, event.value,
                               NameSecretsIn(event.value, journal.secrets())});
  }
  co_return JournalOf(scope).RecordedValue(scope.key());
}

Task<Result<Json>> GetStored(const kernel::Scope& scope, const StoreGet& event) {
  Leg& leg = Leg::Of(scope);
  const auto read = [&leg, event] {
    return AsJson(leg.store().ReadValue(StoreOf(leg, event.origin), ValidUtf8(event.key)));
  };
  return PerformEffect(JournalOf(scope), scope,
                       {std::string(StoreGet::kName), ToJson(event), true, read});
}

Task<Result<Json>> ListStored(const kernel::Scope& scope, const StoreKeys& event) {
  const auto read = [&leg = Leg::Of(scope), mod = event.origin] {
    return AsJson(leg.store().ReadKeys(StoreOf(leg, mod)));
  };
  return PerformEffect(JournalOf(scope), scope,
                       {std::string(StoreKeys::kName), ToJson(event), true, read});
}

Result<void> CheckStorable(const Journal& journal, const std::string& key, const Json& value) {
  BOOST_OUTCOME_TRY(CheckJson(value, {.bytes_max = kModStoreBytesMax}));
  if (journal.HasSecret(value) || journal.HasSecret(key))
    return Error{ErrorCode::kRefused, "the value holds a secret, and a store is part of the log"};
  if (key.size() <= kStoreKeyBytesMax) return Ok();
  return Error{ErrorCode::kTooLarge, Concat("a key has ", kStoreKeyBytesMax, " bytes at most")};
}

Task<Result<Json>> ChangeStored(kernel::Scope scope, StoreWritten write) {
  Leg& leg = Leg::Of(scope);
  Journal& journal = leg.journal();
  BOOST_OUTCOME_CO_TRY(CheckStorable(journal, write.name, write.value));
  if (IsAhead(scope)) co_await Abandon();
  const std::string digest = ShortDigest({DumpJson(ToJson(write))});
  write.key = Concat(scope.key(), "/write:", digest);
  write.token = leg.IdempotencyKey(write.key);
  write.principal = StoreOf(leg, write.mod).principal;
  journal.WriteOnce(write.key, write);
  // In a fork the token is the parent's, so the write is not made twice.
  BOOST_OUTCOME_CO_TRY(const Json token, JournalOf(scope).RecordedValue(write.key));
  const auto look = [&]() -> Task<Result<Json>> {
    // The store tries the write only when it appends the record.
    BOOST_OUTCOME_CO_TRY(co_await journal.Commit());
    co_return co_await AsJson(leg.store().ReadWriteOutcome(token));
  };
  co_return co_await PerformEffect(
      JournalOf(scope), scope,
      {std::string(write.removes ? StoreDelete::kName : StoreSet::kName), digest, true, look});
}

}  // namespace modrail::engine
