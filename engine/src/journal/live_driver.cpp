#include "engine/src/journal/live_driver.hpp"

#include <boost/asio/post.hpp>

#include "engine/src/journal/inbox.hpp"
#include "engine/src/journal/loading.hpp"
#include "engine/src/journal/record_fields.hpp"
#include "modrail/kernel/event_type.hpp"

namespace modrail::engine {
namespace {

constexpr std::chrono::milliseconds kInboxInterval{200};
// So often it is read whatever the stamp says, since whoever posted may have died before that.
constexpr int kRoundsPerRead = 25;

// Long enough for a step's records to share the commit that its next effect needs anyway.
constexpr std::chrono::milliseconds kFlushDelay{10};

constexpr std::size_t kTailRecordsMax = 64;

// A plain session has fewer records a message than this, and so needs no snapshot until it
// compacts.
constexpr std::int64_t kSnapshotRecordsMin = 500;
constexpr std::int64_t kSnapshotRecordsMinOfExternal = 60;  // Each of its events is an opening.
constexpr std::int64_t kSnapshotRecordsPerMessage = 20;

// When an approval that the run waits for is overdue. A subagent's is no later than this says.
std::optional<std::int64_t> NextDeadline(const SessionState& state, std::int64_t now_ms) {
  if (!state.settings.approval_timeout_ms) return std::nullopt;
  std::int64_t deadline_ms = now_ms + *state.settings.approval_timeout_ms;
  for (const auto& [key, approval] : state.approvals) {
    if (!approval.answer)
      deadline_ms = std::min(deadline_ms, approval.request.deadline_ms.value_or(deadline_ms));
  }
  return deadline_ms;
}

// `state` is that before `record`.
std::optional<RunMark> MarkOf(const SessionState& state, const Record& record) {
  if (state.agent || !state.run_open()) return std::nullopt;
  if (IsAnyOf<RunResumed>(record)) return RunMark();
  if (const auto* ended = record.As<RunEnded>()) return RunMark{ended->status};
  const auto* suspended = record.As<RunSuspended>();
  if (suspended == nullptr) return std::nullopt;
  if (suspended->reason.code == ErrorCode::kApprovalNeeded)
    return RunMark{.status = RunStatus::kSuspended, .wake_ms = NextDeadline(state, record.time_ms)};
  // Nobody asked for it, so it has yielded.
  if (suspended->reason.code == ErrorCode::kPreempted && !state.run->progress.preempting)
    return RunMark{.status = RunStatus::kSuspended, .wake_ms = 0};
  return RunMark{.status = RunStatus::kSuspended, .inbox_id = state.inbox_id};
}

void DenyOverdue(Journal& journal, std::int64_t now_ms) {
  // Writing an answer adds no approval and removes none.
  for (const auto& [key, approval] : journal.state().approvals) {
    const std::optional<std::int64_t>& deadline_ms = approval.request.deadline_ms;
    if (approval.answer || !deadline_ms || now_ms < *deadline_ms) continue;
    journal.Write(ApprovalAnswered{approval.seq, approval.request.tool_use_id, journal.session_id(),
                                   false, std::string(kernel::kEngine),
                                   "no approval was given before the deadline"});
  }
}

}  // namespace

Task<Result<void>> LiveDriver::CatchUp() {
  // It is read before the records, so that Acquire notices an erasure that comes in between.
  if (!lock_ && edition_ == 0) {
    BOOST_OUTCOME_CO_TRY(edition_, co_await store_.ReadEdition(id_));
  }
  if (state_.seq == 0) {
    state_ = co_await LoadSnapshotState(store_, id_);
    snapshot_seq_ = state_.seq;
  }
  const Result<void> read = co_await ForEachRecord(
      store_, id_, state_.seq, [this](const Record& record) { Evolve(state_, record); });
  committed_seq_ = state_.seq;
  tail_.reset();
  co_return read || read.error().code == ErrorCode::kNotFound ? Ok() : read;
}

Task<Result<void>> LiveDriver::Acquire() {
  BOOST_OUTCOME_CO_TRY(lock_, co_await store_.Acquire(id_, edition_));
  BOOST_OUTCOME_CO_TRY(co_await CatchUp());
  journal_.InheritUnsafeStarts();
  co_return Ok();
}

Task<Result<void>> LiveDriver::Release() {
  if (!lock_) co_return Ok();
  const Result<void> committed = co_await Commit();
  journal_.Stop({ErrorCode::kInvalidArgument, "the session is closed"});
  flush_alarm_.reset();
  // Commit does not wait after a failure, and an append in progress still needs the lock.
  while (flushing_) co_await flushed_.Wait();
  const Result<void> released = co_await store_.Release(*std::exchange(lock_, std::nullopt));
  co_return committed ? released : committed;
}

void LiveDriver::Write(Record record, const std::string& starts_task) {
  ++record.seq;
  // This comes before Evolve, so that the state has the record as a later load will read it.
  auto stored = EncodeRecord(record, journal_.secrets());
  if (!stored) return journal_.Stop(stored.error());
  if (const auto* write = record.As<StoreWritten>()) stored.value().write = *write;
  stored.value().mark =
      starts_task.empty() ? MarkOf(state_, record) : RunMark{.starts_task = starts_task};
  Evolve(state_, record);
  unsent_.push_back(std::move(stored).value());
  if (tail_ && tail_->size() == kTailRecordsMax) tail_.reset();
  if (tail_) tail_->push_back(record);
  if (on_record_) unannounced_.push_back(std::move(record));
  ScheduleFlush();
}

Task<Result<void>> LiveDriver::Commit() {
  for (const std::int64_t target = state_.seq; committed_seq_ < target && !journal_.failure();) {
    StartFlush();
    if (flushing_) co_await flushed_.Wait();
  }
  co_return journal_.failure() ? *journal_.failure() : Ok();
}

std::optional<std::vector<Record>> LiveDriver::TakeTail(std::int64_t after_seq) {
  if (tail_ && !tail_->empty() && tail_->front().seq == after_seq + 1)
    return std::exchange(*tail_, {});
  if (after_seq >= state_.seq) tail_.emplace();
  return std::nullopt;
}

// It is due once loading would read many more records than the conversation is worth. A failure is
// no harm, since a snapshot is a cache.
Task<> LiveDriver::SaveSnapshotIfDue() {
  const std::int64_t worth = kSnapshotRecordsPerMessage * std::ssize(state_.conversation.messages);
  const std::int64_t least =
      state_.settings.external ? kSnapshotRecordsMinOfExternal : kSnapshotRecordsMin;
  if (state_.seq - snapshot_seq_ <= least + worth) co_return;
  std::optional<std::string> text = EncodeSnapshot(state_);
  if (!text) co_return;
  snapshot_seq_ = state_.seq;
  // A snapshot must not stand for records that the log lacks.
  if (co_await Commit())
    (void)co_await store_.SaveSnapshot(id_, Snapshot{snapshot_seq_, std::move(*text)});
}

Task<> LiveDriver::TakeInputs() {
  const std::int64_t now_ms =
      journal_.clock().NowMs();  // An answer from before now is in what is read.
  // It is taken before the inbox is read, so that a post in between is not missed.
  const std::optional<std::int64_t> stamp = store_.InboxStamp();
  if (!stamp || stamp != inbox_stamp_ || !state_.approvals.empty()) {
    const auto entries = co_await store_.ReadInbox(id_, state_.inbox_id);
    if (!entries) co_return journal_.Stop(entries.error());
    inbox_stamp_ = stamp;
    for (const InboxEntry& entry : entries.value()) {
      // The loop and the watcher may both have read this entry.
      if (entry.id > state_.inbox_id) journal_.Write(RecordFor(id_, state_, entry));
    }
  }
  DenyOverdue(journal_, now_ms);
}

Task<> LiveDriver::WatchInputs(std::function<Task<>()> on_round) {
  struct Bell {
    Condition rung;
    bool is_due = false;
  };
  const auto bell = std::make_shared<Bell>(Bell{Condition(executor_)});
  const auto ring = [weak = std::weak_ptr(bell)] {
    if (const auto alive = weak.lock()) {
      alive->is_due = true;
      alive->rung.NotifyAll();
    }
  };
  const auto listening =
      store_.Listen(id_, [ring, executor = executor_] { asio::post(executor, ring); });
  for (std::int64_t round = 1;; ++round) {
    const Clock::Alarm alarm = journal_.clock().After(executor_, kInboxInterval, ring);
    while (!std::exchange(bell->is_due, false)) co_await bell->rung.Wait();
    if (round % kRoundsPerRead == 0) inbox_stamp_.reset();
    co_await on_round();
  }
}

// The alarm is left to ring even if a commit comes first, since setting one costs system calls.
void LiveDriver::ScheduleFlush() {
  if (flush_alarm_) return;
  flush_alarm_ =
      journal_.clock().After(executor_, kFlushDelay, [this, weak = journal_.weak_from_this()] {
        if (const auto owner = weak.lock()) {
          flush_alarm_.reset();
          StartFlush();
        }
      });
}

// A job of its own, so that cancelling whoever waits cannot leave a write half known.
void LiveDriver::StartFlush() {
  if (flushing_ || unsent_.empty() || journal_.failure()) return;
  flushing_ = true;
  jobs_.Start(executor_, Flush(journal_.shared_from_this()));
}

Task<> LiveDriver::Flush(std::shared_ptr<Journal> owner) {
  const std::int64_t last_seq = state_.seq;
  const std::vector<Record> records = std::exchange(unannounced_, {});
  try {
    (co_await store_.Append(*lock_, committed_seq_, std::exchange(unsent_, {}))).value();
    committed_seq_ = last_seq;
    for (const Record& record : records) on_record_(record);
  } catch (const ResultError& error) {
    owner->Stop({error.code(), error.what()});
  } catch (...) {
    owner->Stop({ErrorCode::kInternal, "the store or the subscriber threw: " +
                                           ExceptionMessage(std::current_exception())});
  }
  if (auto warning = store_.TakeWarning()) {
    owner->Write(NoticeLogged{Key::OfStoreWarning(last_seq), std::string(kernel::kEngine),
                              Severity::kWarning, std::move(*warning)});
  }
  flushing_ = false;
  if (!unsent_.empty() && !owner->failure()) ScheduleFlush();
  flushed_.NotifyAll();
}

}  // namespace modrail::engine
