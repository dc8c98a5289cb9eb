#include "engine/src/history/masked_settings.hpp"
#include "modrail/base/clock.hpp"
#include "modrail/engine/history.hpp"

namespace modrail {

Task<Result<Amendment>> Amendment::Begin(EventStore& store, std::string session_id) {
  // Acquire would make a session that is not there.
  BOOST_OUTCOME_CO_TRY(co_await LoadStatus(store, session_id));
  BOOST_OUTCOME_CO_TRY(SessionLock lock, co_await store.Acquire(session_id));
  Amendment amendment(store, std::move(lock));
  auto state = co_await LoadSession(store, session_id);
  auto settings = state ? co_await LoadSettings(store, session_id) : state.error();
  if (!settings) {
    (void)co_await amendment.End();
    co_return settings.error();
  }
  amendment.state_ = std::move(state).value();
  // The state has the model and the effort that were chosen since the last opening.
  amendment.settings =
      co_await engine::MendMaskedSettings(store, session_id, amendment.state_.settings);
  amendment.settings.embedder = settings.value().embedder;
  co_return amendment;
}

Task<Result<void>> Amendment::Add(std::vector<RecordBody> records) {
  // Since it names no session, a replay does not play it.
  if (!is_opened_)
    records.insert(records.begin(),
                   SessionOpened{.settings = settings, .required_mods = state_.required_mods});
  std::vector<Record> whole;
  std::vector<StoredRecord> stored;
  for (RecordBody& body : records) {
    whole.push_back(
        {state_.seq + std::ssize(whole) + 1, Clock::System()->NowMs(), std::move(body)});
    BOOST_OUTCOME_CO_TRY(stored.emplace_back(), EncodeRecord(whole.back()));
  }
  BOOST_OUTCOME_CO_TRY(co_await store_->Append(lock_, state_.seq, std::move(stored)));
  for (const Record& record : whole) Evolve(state_, record);
  is_opened_ = true;
  co_return Ok();
}

Task<Result<void>> Amendment::End() {
  const Result<void> closed = is_opened_ ? co_await Add({SessionClosed{"other"}}) : Ok();
  BOOST_OUTCOME_CO_TRY(co_await store_->Release(lock_));
  co_return closed;
}

}  // namespace modrail
