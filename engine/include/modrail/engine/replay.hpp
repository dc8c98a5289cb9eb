#pragma once

// Putting a recorded session to the same mods again, to check that they decide as they did. It
// takes no lock and writes nothing, so a failure leaves the log as it was. The mods and the
// callbacks run on the thread or strand that awaits the task. The report is a plain value.

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "modrail/engine/backtest.hpp"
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
// read, or that the mods could not be loaded. A subagent that has shared mods with the session at
// the top cannot be replayed alone, so for its id all of that session is.
Task<Result<ReplayReport>> Replay(std::shared_ptr<EventStore> store, std::string session_id,
                                  ReplayOptions options);

}  // namespace modrail
