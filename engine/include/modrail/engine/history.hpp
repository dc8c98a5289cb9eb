#pragma once

// Reading, forking, verifying, exporting and importing sessions. None of this loads a mod. Only
// ForkSession, Amendment and Import write, and only the last two take a session's lock.
//
// Any thread may call these. What is passed by reference must outlive the task, and the results are
// the caller's own. Callbacks run on the caller's executor, one at a time. What they are given
// lives only during the call, and what they throw is thrown on.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "modrail/events/state.hpp"
#include "modrail/persistence/event_store.hpp"

namespace modrail {

// Calls `visit` with each record after `after_seq`, in order, a page in memory at a time. On
// damage it fails after visiting the records before it.
Task<Result<void>> ForEachRecord(EventStore& store, std::string session_id, std::int64_t after_seq,
                                 std::function<void(const Record&)> visit);

// The same, but it also passes over damage that the session's snapshot stands in for, as loading
// does. It tells `on_damage` of each such record.
Task<Result<void>> ForEachKeptRecord(EventStore& store, std::string session_id,
                                     std::int64_t after_seq,
                                     std::function<void(const Record&)> visit,
                                     std::function<void(const Error&)> on_damage);

// Starts from the session's snapshot, if the store has one.
Task<Result<SessionState>> LoadSession(EventStore& store, std::string session_id);

// What the session was last opened with, without loading it. If that was before it was imported,
// `embedder` is left out, since it may name code to load.
Task<Result<SessionSettings>> LoadSettings(EventStore& store, std::string session_id);

// The status of its latest run, if it has one, without loading it.
Task<Result<std::optional<RunStatus>>> LoadStatus(EventStore& store, std::string session_id);

// Whose subagent it is, if it is one, without loading it.
Task<Result<std::optional<AgentIdentity>>> LoadAgentIdentity(EventStore& store,
                                                             std::string session_id);

// `id` if it can be a session's, or a new one if it is empty.
Result<std::string> ChooseSessionId(std::string id);

// Creates a session that shares the records of `parent.session_id` up to `parent.seq`, and gives
// its id, which is made up if `session_id` is empty. The parent does not change, whether or not it
// succeeds.
Task<Result<std::string>> ForkSession(EventStore& store, ForkPoint parent,
                                      std::string session_id = {});

// Adds records to a session that no process has open. They form an opening of their own, which
// loads no mod, and which a replay takes as it is. The store must outlive it, and End must be
// awaited.
class Amendment {
 public:
  // Takes the session's lock, and writes nothing. Fails with kBusy if the session is open.
  static Task<Result<Amendment>> Begin(EventStore& store, std::string session_id);

  const SessionState& state() const { return state_; }
  // Stores all of `records` durably, or none.
  Task<Result<void>> Add(std::vector<RecordBody> records);
  Task<Result<void>> End();

  // What the session goes on with. Change it before the first Add.
  SessionSettings settings;

 private:
  Amendment(EventStore& store, SessionLock lock) : store_(&store), lock_(std::move(lock)) {}

  EventStore* store_;
  SessionLock lock_;
  SessionState state_;
  bool is_opened_ = false;
};

struct SessionSummary {
  SessionEntry entry;
  std::optional<RunStatus> status;  // Of the latest run.
  std::string prompt;               // The first.
  std::optional<AgentIdentity> agent;
  std::optional<Error> damage;  // Why the others could not be read.
  std::optional<std::string> title;
};

// It does not fail: what stops it is given as `damage`.
Task<SessionSummary> SummarizeSession(EventStore& store, SessionEntry entry);

// The most recently written first.
Task<Result<std::vector<SessionSummary>>> ListSessions(EventStore& store);

struct RecordDamage {
  std::int64_t seq = 0;
  std::string problem;
  MODRAIL_FIELDS(RecordDamage, seq, problem)
};

struct SessionReport {
  std::string session_id;
  // The last record that the session loads up to, from which a fork may start. Damage that a
  // snapshot stands in for does not stop it.
  std::int64_t kept = 0;
  std::optional<std::int64_t> dropped;  // Those after it; empty if even their number is lost.
  std::vector<RecordDamage> damaged;    // The first 100 at most.
  MODRAIL_FIELDS(SessionReport, session_id, kept, dropped, damaged)
};

// Checks the sequence, checksum, payloads and form of every record of a session. It changes
// nothing. Damage is a finding of the report, not an Error.
Task<Result<SessionReport>> VerifySession(EventStore& store, SessionEntry entry);

// Sessions into a log and out of it.

// Gives `write` the lines of one JSONL file that holds the session and its subagents. Entries that
// wait in an inbox are left out. After a failure the lines so far lack the closing one, by which
// Import knows that they are cut short.
Task<Result<void>> ExportSession(EventStore& store, std::string session_id,
                                 std::function<void(const Json& line)> write);

struct ImportReport {
  std::int64_t files = 0;
  // Those that hold a history, by "claude", "codex" or "gemini".
  std::map<std::string, std::int64_t> files_by_program;
  std::set<std::string> sessions;   // Those that gained something, but for subagents'.
  std::set<std::string> subagents;  // Those.
  std::int64_t records = 0;
  std::int64_t replies = 0;
  std::int64_t tool_calls = 0;
  std::int64_t refused_calls = 0;
  std::int64_t maybe_refused_calls = 0;  // See CallAnswered::may_be_refused.
  Usage usage;
  std::int64_t known_lines = 0;       // They had been imported before.
  std::int64_t skipped_lines = 0;     // They are no messages, or are no JSON.
  std::int64_t broken_lines = 0;      // The latter alone.
  std::vector<std::string> problems;  // One for each file or session that was left out.
  // If it is set, it is given each line of an export that is no record, once the records before it
  // are stored. It says whether it knows that line. An error is one of that file's.
  std::function<Result<bool>(const Json& line)> take_line;
  // If it is set, it is told now and then how many bytes of all the files are done.
  std::function<void(std::int64_t done, std::int64_t total)> on_progress;
};

// `path` if it is a file, or else the files beneath it that Import would read, which may be none.
Result<std::vector<std::filesystem::path>> ListHistoryFiles(const std::filesystem::path& path);

// Reads a file that ExportSession wrote, a history of Claude Code's, Codex's or Gemini CLI's, or
// each such file beneath a folder, and adds to the log what it does not yet have. One file is in
// memory at a time. A history joins a session that has only had events raised from outside, and
// waits for its lock.
// An imported session names no code to load. This call reads files on its caller's thread.
//
// It is not all or nothing: what was added before a failure stays. A file that fails is noted in
// `report.problems`, and the others go on. An Error means that the files could not be listed, or
// that the log is full or read-only.
Task<Result<void>> Import(EventStore& store, std::filesystem::path path, ImportReport& report);
// The same for several, which is quicker than one by one.
Task<Result<void>> ImportAll(EventStore& store, std::vector<std::filesystem::path> paths,
                             ImportReport& report);

}  // namespace modrail
