#pragma once

#include "engine/src/replay/backtest/cue.hpp"
#include "engine/src/replay/dry_run_driver.hpp"
#include "engine/src/tools/dry_run.hpp"

namespace modrail::engine {

// The candidates of one session, on a bus of their own. Close must be awaited.
class Candidates {
 public:
  // What came of one cue.
  struct Heard {
    Say say;  // By kEngine if it came from beneath them.
    std::optional<std::string> approved_by;
    bool was_asked = false;
    std::optional<DryRunDriver::Need> need;
    std::vector<HandlerFailed> failures;
    bool has_fired = false;

    // A refusal, or a pass, that came of a failure says nothing about the candidate's rules.
    bool is_sound() const;
  };

  Candidates(std::shared_ptr<EventStore> store, std::string session_id,
             const BacktestOptions& options)
      : store_(std::move(store)), session_id_(std::move(session_id)), options_(options) {}

  // Loads them for a session that was as `recorded`. Nothing is raised yet.
  Task<Result<void>> Open(const SessionState& recorded);
  // Lets go of them and loads them again. Their state stays, and their variables do not.
  Task<Result<void>> Reopen();
  Task<> Close();

  // `key` is a station. A call that is put again at the same one gets its earlier answers back.
  Task<Heard> PutCall(std::string key, const Cue& cue, Script script);
  Task<Heard> PutEvent(std::string key, const Cue& cue);
  // Frees the answers that were kept for that.
  void Forget() { leg_->journal().state_for_driver().effects.clear(); }

  // Whether the event is to be raised, and any of them waits for it.
  bool Hears(std::string_view event) const;
  bool MayRaise(std::string_view event) const;
  bool Listens(const std::string& mod, std::string_view event) const;
  const std::vector<Mod>& mods() const { return runner_->mods; }
  bool Has(const std::string& mod) const {
    return std::ranges::count(mods(), mod, &Mod::name) != 0;
  }
  ModState& state() { return leg_->journal().state_for_driver().mod_state; }
  // Complete once they are closed.
  const std::vector<ListenerUse>& uses() const { return uses_; }

 private:
  Task<Result<void>> Load(SessionState state);
  kernel::Scope Begin(const std::string& key, const Cue& cue);
  Task<> RaiseEnd(kernel::Scope scope, const PastCall& call) const;
  void Conclude(const kernel::Scope& scope, const Cue& cue, std::int64_t firings, Heard& heard);
  void CountOffers(const Cue& cue, bool was_asked);
  std::int64_t Firings() const;

  std::shared_ptr<EventStore> store_;
  std::string session_id_;
  const BacktestOptions& options_;
  std::shared_ptr<const RunnerOptions> runner_;
  std::shared_ptr<Leg> leg_;
  std::shared_ptr<void> warmth_;
  DryRunDriver* driver_ = nullptr;  // The leg's.
  std::vector<Listener> listeners_;
  std::vector<ListenerUse> uses_;  // One for each of those.
};

}  // namespace modrail::engine
