#pragma once

// Putting a recorded session to mods again. Replay checks that the same mods decide as they did,
// and Backtest finds what other mods would have decided. Neither takes a lock or writes to the log,
// so a failure leaves it as it was. The mods and the callbacks run on the thread or strand that
// awaits the task. The reports are plain values.

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "modrail/engine/inspect.hpp"
#include "modrail/engine/registrar.hpp"
#include "modrail/persistence/event_store.hpp"

namespace modrail {

// The first place where the mods decide, or ask for, something other than the log holds.
struct Divergence {
  std::string session_id;
  std::int64_t seq = 0;  // Of the record that was due.
  std::string event;
  std::optional<std::string> tool_use_id;
  std::string mod;
  // Each is `{type, ...fields}`, with only the fields that differ if the types are the same, or
  // null if nothing of the kind happened on that side.
  Json recorded;
  Json now;
  MODRAIL_FIELDS(Divergence, session_id, seq, event, tool_use_id, mod, recorded, now)
};

// From this record on a session cannot be checked, until it was next opened after the erasure.
struct ErasedRecord {
  std::string session_id;
  std::int64_t seq = 0;
  MODRAIL_FIELDS(ErasedRecord, session_id, seq)
};

struct ReplayReport {
  std::int64_t sessions = 0;   // With its subagents'.
  std::int64_t decisions = 0;  // The records that the engine and the mods made again.
  std::int64_t effects = 0;    // The results that they were served.
  std::optional<Divergence> divergence;
  std::vector<ErasedRecord> erased;  // The first of each session.
  MODRAIL_FIELDS(ReplayReport, sessions, decisions, effects, divergence, erased)
};

struct ReplayOptions {
  // The mods for one opening, outermost first. One that was imported has no `settings.embedder`.
  std::function<Result<std::vector<Mod>>(const SessionOpened&)> mods_for;
  // As in the RunnerOptions that the session ran with.
  std::chrono::milliseconds handler_budget = std::chrono::seconds(10);
  int agent_depth_max = 3;
  // Openings up to this record are taken as they are, with the subagents that they started.
  std::int64_t after_seq = 0;
};

// Runs the engine and the mods over a session and its subagents again, with every effect served
// from the log in its recorded order. No model, tool or hook runs, and nothing is written. What a
// tool did through the host is part of that tool, and is not decided again. Await it on one thread
// or strand. A divergence is a finding of the report. An Error means that the log could not be
// read, or that the mods could not be loaded.
Task<Result<ReplayReport>> Replay(std::shared_ptr<EventStore> store, std::string session_id,
                                  ReplayOptions options);

struct BacktestOptions {
  // The candidates for a session whose directory was `root`, outermost first.
  std::function<Result<std::vector<Mod>>(const std::string& root)> mods_for;
  // Whether a recorded say no longer counts. `records` are those of its call or prompt. By default
  // that is so if a candidate has its mod's name. A person's or an imported refusal always counts.
  std::function<bool(const Say&, std::span<const Record> records)> replaces;
  // Which to raise beside the gates: PostToolUse::kName and Stop::kName. A block counts as kDeny.
  std::vector<std::string> more_events;
  // So many decisions are put at once, until a candidate writes state; then one at a time.
  int jobs = 8;
  // Told how many of the session's records have been dealt with.
  std::function<void(std::int64_t seq)> on_progress;
  // Called just before `mods_for`, with the session as it was recorded at some point after its
  // first opening.
  std::function<void(const SessionState&)> on_session;
  // Awaited before each decision, which are then put one at a time. `seq` is of the record as of
  // which it is made. An error leaves that decision undetermined.
  std::function<Task<Result<void>>(const std::string& session_id, std::int64_t seq)> prepare;
};

// A decision that the candidates change, fail on, or cannot make without a tool, a model or a
// write.
struct Finding {
  std::string session_id;
  std::int64_t seq = 0;
  std::string event;
  std::optional<std::string> tool_use_id;
  std::optional<std::string> tool;
  Json input;
  Verdict before = Verdict::kAllow;
  Verdict after = Verdict::kAllow;  // For a change alone.
  std::string by;                   // The candidate, or the recorded mod that no longer counts.
  std::string reason;
  bool first = false;  // The session's first change: from here on it would have gone another way.
  MODRAIL_FIELDS(Finding, session_id, seq, event, tool_use_id, tool, input, before, after, by,
                 reason, first)
};

struct BacktestReport {
  std::int64_t sessions = 0;
  std::int64_t decisions = 0;
  std::vector<Finding> changes;
  // A refusal because a candidate failed is one of these, and no change.
  std::vector<Finding> failures;
  std::vector<Finding> undetermined;
};

// Puts each decision of one session, with its recorded input, to the candidates, and adds what it
// finds to `report`. Their effects that are safe to repeat, such as hook scripts, do run; tools and
// models never do. Their state is scratch, and nothing is written. Await it on one thread or
// strand. Decisions up to `after_seq`, such as those that a fork shares, are left out.
//
// `options` and `report` must outlive the task, which a cancellation does not cut short. After an
// Error, `report` has what was found until then.
Task<Result<void>> Backtest(std::shared_ptr<EventStore> store, std::string session_id,
                            const BacktestOptions& options, BacktestReport& report,
                            std::int64_t after_seq = 0);

}  // namespace modrail
