#pragma once

#include <deque>
#include <map>
#include <vector>

#include "engine/src/journal/journal.hpp"
#include "modrail/base/async.hpp"
#include "modrail/engine/replay.hpp"

namespace modrail::engine {

// The records of one opening, as a replay plays them. Each is one of three things:
//   a decision, which the engine must write again;
//   a result, which is served once its effect is asked for and all before it has happened;
//   an input, such as an answer from the inbox, which is applied when its turn comes.
// A cut is a stretch that nothing in the log explains, such as a cancel or a crash. There the
// engine is stopped and its state is set from the records. It may have got further than it did
// then, so what it writes just before a cut need not be on the tape.
// A mod's timer is no part of the run that is cut, and is followed through the cut.
class Tape final : public Driver {
 public:
  Tape(Journal& journal, const asio::any_io_executor& executor, std::vector<Record> records,
       ReplayReport& report);

  void Describe(SessionInfo& info) const override;
  void Write(Record record, const std::string& starts_task) override;
  Task<Page> Read(Task<Page> reading) override;
  Task<> Produce(const std::string& key, const EffectStarted* request, Task<> work) override;
  Task<bool> Fire(const std::string& key, Task<bool> wait) override;
  Task<> Retrace(Task<> tool) override { return tool; }
  Task<> TakeInputs() override;
  void TakeWritesBefore(std::string_view key) override;
  // It looks no further than the next cut, but for a timer.
  const Record* Upcoming(std::string_view type, std::string_view key) const override;
  bool SharesMods(bool) const override { return first_numbered_ < records_.size(); }
  bool ExpectsSubagent() const override;
  bool ExpectsPrompt() const override;
  bool Asks(std::string_view key, bool) const override { return HasResult(key); }
  bool Spares(Key key) const override { return IsOfTimer(key); }
  bool has_timeouts() const override { return has_timeouts_; }
  std::int64_t SeqOfCall(std::string_view key) const override;
  bool SteersBefore(Key station) const override;
  bool CanSuspend(const std::string& key, bool as_things_stand) const override;

  // For the one who plays it.

  // Applies the next input, or serves the next result. Says whether it could.
  bool Advance();
  // Lets those go on who wait for inputs. Says whether there were any.
  bool ReleaseAwaiting();
  // Serves a result although something before it has not happened. Says whether it could.
  bool ServeOutOfOrder();
  // Returns once the work that scripts have left running has got as far as it did before the
  // closing stopped it, or nothing moves any more.
  Task<> AwaitWorkAtClosing();
  // When nothing moves: lets the closing go on, cancels an effect that has no result, or else
  // reports the record that is due.
  void GiveUpWaiting();

  // The record that is due; null at a cut or at the end.
  const Record* Due() const { return cursor_ < cut().first ? &records_[cursor_] : nullptr; }
  bool IsInputDue() const { return Due() != nullptr && kinds_[cursor_] == Kind::kInput; }
  // Where the record or the cut that is due stands among those of the family's other tapes.
  std::int64_t PlaceInFamily() const;
  // Ignores whatever the engine does, until SkipCut.
  void Mute();
  // Moves on to the record after the cut. Says whether there is one.
  bool SkipCut();
  // Ignores the engine for good, and cancels what still waits for a result.
  void Stop();
  // Those that lie behind.
  std::span<const Record> played() const { return std::span(records_).first(cursor_); }
  const std::vector<Record>& records() const { return records_; }
  // Grows whenever anything happens.
  std::int64_t activity() const { return activity_; }
  bool is_reading() const { return reads_ > 0; }

 private:
  enum class Kind { kDecision, kResult, kInput };
  struct Waiter {
    std::string key;
    const EffectStarted* request = nullptr;
    bool served = false;
    bool cancelled = false;
  };
  using Cut = std::pair<std::size_t, std::size_t>;  // The first index, and the one after the last.

  void Apply(const Record& record) { Evolve(journal_.state_for_driver(), record); }
  // Whether the effect at `key` is yet to be served.
  bool HasResult(std::string_view key) const;
  // Whether `key` lies within a firing of a timer that a mod has set in this replay.
  bool IsOfTimer(Key key) const;
  // Whether a timer's effect without a result was under way at a cancel. `asked_at` is the index of
  // the last record of its firing before it.
  bool WasCancelled(const std::string& key, std::size_t asked_at) const;
  void WriteAheadOfCut(Record& record);
  // Makes inputs of all in the cut but the timers' records. Says whether there are any of those.
  bool OpenCutToTimers();
  // A hook that ran in a cut was given no results, so the work that it left running may be missing.
  // If what is due is such work, this makes inputs of the run's records, and says so.
  bool PassWorkOfCutRun();
  // The same for the timers, which the closing may have stopped sooner than it did then.
  bool PassTimersAtClosing();
  bool HasUnawaitedWorkLeft() const;
  void Classify();
  void FindCuts();
  const Cut& cut() const { return cuts_.front(); }
  std::size_t FindUnplayed(const std::string& identity) const;
  bool EndsSuspended(const std::string& key) const;
  void Play(std::size_t index);
  bool TryToServe(std::size_t index);
  void CheckNothingIsMissingBefore(std::size_t index);
  void WriteUnknown(const Record& record);
  void Diverge(const Record* recorded, const Record* now);

  Journal& journal_;
  std::vector<Record> records_;
  std::vector<Kind> kinds_;
  std::vector<bool> is_played_;
  // How the keys begin of the handlers that spawned programs, whose work goes on in the background.
  std::set<std::string> spawners_;
  std::map<std::string, std::deque<std::size_t>> unplayed_;  // By identity.
  std::deque<Cut> cuts_;                                     // The last begins at the end.
  std::size_t cursor_ = 0;                                   // The first that is not played.
  std::size_t first_numbered_ = 0;                           // The first that has a `family_seq`.
  std::optional<std::size_t> overdue_;  // One that a station has closed without.
  std::vector<Waiter*> waiters_;
  // By the key of each firing that a mod's timer has waited for: the index of its latest record.
  std::map<std::string, std::size_t, std::less<>> firings_;
  std::size_t last_cancel_ = 0;         // The index by which the latest had taken hold.
  std::vector<std::int64_t> cut_runs_;  // Those that have ended in a cut.
  int awaiting_inputs_ = 0;
  std::int64_t releases_ = 0;
  std::int64_t activity_ = 0;
  int reads_ = 0;  // Of the store, in progress.
  bool has_timeouts_ = false;
  bool closing_waits_ = false;
  bool muted_ = false;
  Condition changed_;
  ReplayReport& report_;
};

}  // namespace modrail::engine
