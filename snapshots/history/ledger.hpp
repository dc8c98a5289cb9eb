#pragma once

// What the records of a session and its subagents say about its files. It reads no snapshot. The
// tasks throw ResultError.

#include <map>

#include "modrail/persistence/event_store.hpp"
#include "snapshots/records.hpp"

namespace modrail::snapshots {

// A record of the session, or of one of its subagents.
struct Position {
  std::string session_id;
  std::int64_t seq = 0;
  std::int64_t time_ms = 0;

  // Between sessions only the time can tell.
  bool IsUpTo(const Position& other) const {
    return session_id == other.session_id ? seq <= other.seq : time_ms <= other.time_ms;
  }
};

struct LedgerEntry {
  Position position;  // For one after a call, that of the tool's result.
  std::string owner;  // The session that recorded it, which a fork's parent may be.
  Shot shot;          // It has its place.
  std::optional<RewindIntent> rewind;
  bool ends_rewind = false;
  bool is_imported = false;
};

// The snapshots that it names.
std::vector<std::string> TreesOf(const LedgerEntry& entry);

// A call of Write or Edit that has worked, or one of Bash, of which only the ids are kept.
struct RecordedEdit {
  Position position;
  std::string owner;
  std::string tool_use_id;
  std::string tool;
  std::string path;  // Absolute.
  Json input;
  ToolResult result;
};

struct RunStart {
  Position position;
  std::string prompt;
};

struct Ledger {
  std::string session_id;
  std::string root;                            // Of its files, as it was last.
  std::vector<LedgerEntry> entries;            // In order.
  std::map<std::string, AgentSpawned> agents;  // By their sessions.
  // The rest is read only with the calls.
  std::vector<RunStart> runs;
  std::vector<RecordedEdit> edits;  // Those that no snapshot covers.
  std::vector<std::pair<std::string, RecordedEdit>> covered_edits;  // Each with its last snapshot.

  std::size_t uncovered_commands() const;

  // Takes each snapshot that `is_lost` for one that has failed.
  void Lose(const std::function<bool(const std::string& tree)>& is_lost);

  // Null if there is none.
  const RunStart* RunAt(const Position& position) const;
  // The entry that has the files as they were at `position`. It throws if none has.
  const LedgerEntry& EntryAt(const Position& position) const;
};

enum class Depth { kShots, kCalls };
Task<Ledger> ReadLedger(EventStore& store, std::string session_id, Depth depth);

// The session's own entries, as far as its records can be read.
Task<std::vector<LedgerEntry>> ReadOwnEntries(EventStore& store, std::string session_id);

// The record `seq` of the session. 0 stands for its start.
Task<Position> PositionOf(EventStore& store, std::string session_id, std::int64_t seq);

}  // namespace modrail::snapshots
