#pragma once

#include <atomic>
#include <set>

#include "engine/src/journal/journal.hpp"
#include "modrail/base/async.hpp"
#include "modrail/base/clock.hpp"

namespace modrail::engine {

// Whether a leg is running, and what it has been asked to do about that.
class RunControl {
 public:
  RunControl(const asio::any_io_executor& executor, Journal& journal)
      : executor_(executor), journal_(journal), changed_(std::make_shared<Condition>(executor)) {}

  // A run is in progress from Start until Finish, which its starter calls once it has committed.
  void Start(Task<> work);
  Task<> AwaitWork();
  void Finish();
  bool is_running() const { return job_ != nullptr; }
  Task<> AwaitIdle();

  // Cancels the run in progress, if there is one. With `overrun`, it fails for that reason.
  // `by` is the mod that asks.
  void Cancel(std::optional<Error> overrun = {}, std::optional<std::string> by = {});
  // Cancels it at the next TakeAbort, or else soon, so that the handler that asks can finish.
  void AbortSoon(std::string by, Clock& clock);
  // Throws a cancellation if there was one to take.
  void TakeAbort();
  void Yield() { is_yielding_ = true; }
  bool is_preempted() const {
    const std::optional<RunState>& run = journal_.state().run;
    return is_yielding_ || (run && run->progress.preempting);
  }

  // Never returns: see suspension.hpp. The first reason that is given is the one that is taken.
  Task<> Suspend(RunSuspended suspended);
  std::optional<RunSuspended> TakeSuspension() { return std::exchange(suspension_, std::nullopt); }
  // False if turn.complete was raised at `key` already.
  bool NoteEnding(const std::string& key) { return std::exchange(ending_key_, key) != key; }

  // While it lives, the turn's end is being announced at `key`.
  std::shared_ptr<void> EnterEnding(std::string key);
  bool is_ending() const { return !open_ending_.empty(); }
  bool IsWithinEnding(Key key) const { return is_ending() && key.IsAtOrBeneath(open_ending_); }

  // While it lives, the host call at `key` has the conversation to itself, and no turn begins.
  std::shared_ptr<void> Hold(std::string key);
  bool is_held() const { return !holders_.empty(); }
  bool IsWithinHold(Key key) const;
  Task<> AwaitRelease();

  // For those who wait for any of this, or for a queued prompt.
  Task<> AwaitChange() { return changed_->Wait(); }
  void Announce() { changed_->NotifyAll(); }

  void EndOpening();
  bool is_opening() const { return is_opening_; }
  // False if it is closing already.
  bool BeginClosing();
  bool is_closing() const { return is_closing_; }
  void EndClosing();
  Task<> AwaitClosed();
  bool is_closed() const { return is_closed_; }  // On any thread.

 private:
  asio::any_io_executor executor_;
  Journal& journal_;
  std::shared_ptr<Condition> changed_;  // The job may tell it after the leg has gone.
  std::shared_ptr<Job> job_;
  std::optional<RunSuspended> suspension_;
  std::string ending_key_;
  std::string open_ending_;
  std::multiset<std::string> holders_;
  std::optional<std::string> aborter_;
  Clock::Alarm abort_alarm_;
  bool is_opening_ = true;
  bool is_yielding_ = false;
  bool is_closing_ = false;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace modrail::engine
