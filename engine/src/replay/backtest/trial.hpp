#pragma once

#include <set>

#include "engine/src/replay/backtest/precedence.hpp"

namespace modrail::engine {

// What the candidates' state was when each subagent was started, by its id.
using Inheritances = std::map<std::string, ModState>;

// Puts the cues of one session to the candidates, in order. Close must be awaited.
class Trial {
 public:
  Trial(std::shared_ptr<EventStore> store, std::string session_id, const BacktestOptions& options)
      : session_id_(std::move(session_id)),
        options_(options),
        candidates_(std::move(store), session_id_, options) {}

  Task<Result<void>> Open(const SessionState& recorded);
  // `inheritances` gains those of its subagents. `on_progress` is told each cue's position.
  Task<Result<void>> Run(std::vector<Cue> cues, Inheritances& inheritances,
                         std::function<void(std::int64_t)> on_progress = nullptr);
  Task<> Close() { return candidates_.Close(); }

  Candidates& candidates() { return candidates_; }
  const std::string& session_id() const { return session_id_; }
  const std::string& root() const { return root_; }
  const EventsOutcome& last() const { return last_; }

  BacktestReport report;
  std::vector<BacktestStep> steps;  // If the options ask for them.

 private:
  Task<> PutUpTo(std::size_t end);
  Task<> Put(std::size_t index);
  Task<> Start(const Cue& cue);
  Task<Candidates::Heard> PutCall(std::size_t index, const Precedence& precedence);
  std::optional<std::size_t> EndWithin(std::size_t index) const;
  void Judge(const Cue& cue, const Precedence& precedence, const Candidates::Heard& heard);
  Finding FindingOf(const Cue& cue) const;
  std::string NewKey();

  std::string session_id_;
  const BacktestOptions& options_;
  Candidates candidates_;
  std::string root_;
  std::vector<Cue> cues_;
  std::size_t next_ = 0;
  std::int64_t stations_ = 0;
  bool is_started_ = false;
  std::optional<Error> failure_;
  Inheritances* inheritances_ = nullptr;
  std::function<void(std::int64_t)> on_progress_;
  // The station of each call that is yet to be put a second time, and what was said there.
  std::map<const PastCall*, std::pair<std::string, Candidates::Heard>> first_tries_;
  // The mods that have been kept from something, and so may lack state that they would have had.
  std::set<std::string> hindered_;
  EventsOutcome last_;
};

}  // namespace modrail::engine
