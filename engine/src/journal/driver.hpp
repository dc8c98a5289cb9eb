#pragma once

#include "modrail/kernel/frame.hpp"
#include "modrail/runner.hpp"

namespace modrail::engine {

using Page = Result<std::vector<StoredRecord>>;

// Where a leg's records go, and where its effects and its inputs come from. The engine is the same
// over each driver: LiveDriver, and in replay/ the Tape and DryRunDriver. A default here is what
// holds when the leg runs in the present.
class Driver {
 public:
  virtual ~Driver() = default;

  // Tells the mods what they may count on.
  virtual void Describe(SessionInfo& /*info*/) const {}

  // Records. Write must apply each to the journal's state.

  virtual void Write(Record record, const std::string& starts_task) = 0;
  virtual Task<Result<void>> Commit() { co_return Ok(); }
  virtual Task<Page> Read(Task<Page> reading) { return reading; }
  // What was written after `after_seq`, if that is still in memory.
  virtual std::optional<std::vector<Record>> TakeTail(std::int64_t /*after_seq*/) {
    return std::nullopt;
  }
  // Called between two stations.
  virtual Task<> SaveSnapshotIfDue() { co_return; }
  virtual Task<Result<void>> Release() { co_return Ok(); }

  // Effects.

  // Brings about the result at `key`, which `work` would write. `request` describes a mod's effect.
  virtual Task<> Produce(const std::string& /*key*/, const EffectStarted* /*request*/,
                         Task<> work) {
    return work;
  }
  // The same for a timer, which may never fire.
  virtual Task<bool> Fire(const std::string& /*key*/, Task<bool> wait) { return wait; }
  // Runs a tool whose result is recorded, for the events that it raises. Only a replay has cause
  // to.
  virtual Task<> Retrace(Task<> /*tool*/) { co_return; }
  // In a backtest, what came of this very request when the session ran, or null.
  virtual const EffectFinished* Precedent(const EffectStarted& /*asked*/) const { return nullptr; }
  // The error to give if `what`, which would change the world or cost money, must not be done.
  virtual std::optional<Error> RefuseInBacktest(const kernel::Scope& /*scope*/,
                                                std::string_view /*what*/) {
    return std::nullopt;
  }

  // Inputs: what reaches a run from outside its own decisions.

  // Records what has arrived in the inbox, and denies the approvals that are overdue.
  virtual Task<> TakeInputs() { co_return; }
  // Calls `on_round` whenever there may be more, until it is cancelled.
  virtual Task<> WatchInputs(std::function<Task<>()> /*on_round*/) { co_return; }
  // Runs work that goes by the clock, by other sessions or by this machine, as limits do. Its
  // records are inputs, so nothing but a live leg runs it.
  virtual Task<> Oversee(Task<> /*work*/) { co_return; }
  // Whether a run's cancel leaves the host call at `key` alone, since the driver knows its fate.
  virtual bool Spares(Key /*key*/) const { return false; }

  // Hindsight, for the few choices that went by timing, and that must go the same way again.

  // The next record of this type and key that is known to come, or null.
  virtual const Record* Upcoming(std::string_view /*type*/, std::string_view /*key*/) const {
    return nullptr;
  }
  // Applies what subagents are known to have written to the state before the host call at `key`.
  virtual void TakeWritesBefore(std::string_view /*key*/) {}
  // Whether the session has shared mods with its subagents. A replay may be given other mods.
  virtual bool SharesMods(bool as_things_stand) const { return as_things_stand; }
  // Whether a timer is known to start a subagent in the background before the station closes.
  virtual bool ExpectsSubagent() const { return false; }
  // Whether a timer, or work in the background, is known to queue a prompt before the station
  // closes.
  virtual bool ExpectsPrompt() const { return false; }
  // Whether the effect at `key` is asked for.
  virtual bool Asks(std::string_view /*key*/, bool as_things_stand) const {
    return as_things_stand;
  }
  virtual bool has_timeouts() const { return false; }
  // Where the host call at `key` is known to end; otherwise 0.
  virtual std::int64_t SeqOfCall(std::string_view /*key*/) const { return 0; }
  // Whether queued steering text comes before `station`.
  virtual bool SteersBefore(Key /*station*/) const { return true; }
  virtual bool CanSuspend(const std::string& /*key*/, bool as_things_stand) const {
    return as_things_stand;
  }
};

}  // namespace modrail::engine
