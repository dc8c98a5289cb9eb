#include "engine/src/journal.hpp"

namespace modrail::engine {
namespace {

// Long enough for a step's records to share the commit that its next effect needs anyway.
constexpr std::chrono::milliseconds kFlushDelay{10};

}  // namespace

Journal::Journal(asio::any_io_executor executor, const RunnerOptions& options,
                 std::string session_id, std::function<void(const Record&)> on_record)
    : executor_(std::move(executor)),
      store_(options.store),
      clock_(options.clock),
      session_id_(std::move(session_id)),
      on_record_(std::move(on_record)),
      flushed_(executor_) {}

Task<Result<void>> Journal::CatchUp() {
  const Result<void> read = co_await ForEachRecord(
      *store_, session_id_, state_.seq,
      [this](const Record& record) { state_ = Evolve(std::move(state_), record); });
  committed_seq_ = state_.seq;
  co_return read || read.error().code == ErrorCode::kNotFound ? Ok() : read;
}

Task<Result<void>> Journal::Acquire() {
  BOOST_OUTCOME_CO_TRY(hold_, co_await store_->Acquire(session_id_));
  co_return co_await CatchUp();
}

Task<Result<void>> Journal::Release() {
  if (!hold_) co_return Ok();
  const Result<void> committed = co_await Commit();
  Stop({ErrorCode::kInvalidArgument, "the session is closed"});
  while (flushing_) co_await flushed_.Wait();
  const Result<void> released = co_await store_->Release(*std::exchange(hold_, std::nullopt));
  co_return committed ? released : committed;
}

void Journal::Write(RecordBody body) {
  if (failure_) return;
  Record record{state_.seq + 1, clock_->NowMs(), std::move(body)};
  auto stored = EncodeRecord(record, secrets_);
  if (!stored) return Stop(stored.error());
  state_ = Evolve(std::move(state_), record);
  unsent_.push_back(std::move(stored).value());
  if (on_record_) unannounced_.push_back(std::move(record));
  ScheduleFlush();
}

void Journal::WriteOnce(const std::string& key, RecordBody body) {
  if (!state_.effects.contains(key)) Write(std::move(body));
}

Task<Result<void>> Journal::Commit() {
  for (const std::int64_t target = state_.seq; committed_seq_ < target && !failure_;) {
    StartFlush();
    if (flushing_) co_await flushed_.Wait();
  }
  if (failure_) co_return *failure_;
  co_return Ok();
}

void Journal::Stop(Error error) {
  if (!failure_) failure_ = std::move(error);
  flush_alarm_.reset();
}

void Journal::ScheduleFlush() {
  if (flush_alarm_) return;
  flush_alarm_ = clock_->After(executor_, kFlushDelay, [weak = weak_from_this()] {
    if (const auto self = weak.lock()) {
      self->flush_alarm_.reset();
      self->StartFlush();
    }
  });
}

// A job of its own, so that cancelling whoever waits cannot leave a write half known.
void Journal::StartFlush() {
  if (flushing_ || unsent_.empty() || failure_) return;
  flushing_ = true;
  flush_alarm_.reset();
  Job::Start(executor_, Flush(shared_from_this()));
}

Task<> Journal::Flush(std::shared_ptr<Journal> self) {
  const std::int64_t last_seq = self->state_.seq;
  const std::vector<Record> records = std::exchange(self->unannounced_, {});
  try {
    (co_await self->store_->Append(*self->hold_, self->committed_seq_,
                                   std::exchange(self->unsent_, {})))
        .value();
    self->committed_seq_ = last_seq;
    for (const Record& record : records) self->on_record_(record);
  } catch (const ResultError& error) {
    self->Stop({error.code(), error.what()});
  } catch (...) {
    self->Stop({ErrorCode::kInternal, "the store or the subscriber threw: " +
                                          ExceptionMessage(std::current_exception())});
  }
  self->flushing_ = false;
  if (!self->unsent_.empty() && !self->failure_) self->ScheduleFlush();
  self->flushed_.NotifyAll();
}

Course Journal::Consult(const std::string& key, const std::string& digest, bool safe_to_repeat) {
  const auto found = state_.effects.find(key);
  if (found == state_.effects.end()) return Course::kPerform;
  const EffectState& effect = found->second;
  if (effect.digest != digest) {
    if (effect.safe) return Course::kPerform;
    Write(EffectMismatched{key, effect.digest, digest});
    return Course::kMismatch;
  }
  if (effect.finished()) return Course::kUseRecorded;
  return effect.safe && safe_to_repeat ? Course::kPerform : Course::kOutcomeUnknown;
}

}  // namespace modrail::engine
