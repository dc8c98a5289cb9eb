#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "modrail/persistence/skimming.hpp"
#include "modrail/persistence/sqlite_store.hpp"
#include "persistence/sqlite/database.hpp"
#include "persistence/sqlite/lock_file.hpp"

namespace modrail::sqlite {

// EventStore's operations as blocking calls for one thread at a time. Failures throw ResultError.
class SqliteLog {
 public:
  SqliteLog(const std::filesystem::path& path, SqliteOptions options);
  SqliteLog(const SqliteLog&) = delete;
  SqliteLog& operator=(const SqliteLog&) = delete;
  ~SqliteLog();

  // Runs `work` in one write transaction, which is rolled back if it or the commit throws.
  void Transact(const std::function<void()>& work);

  // Call these two within Transact. A refusal is returned and writes nothing, so that goes on.
  Result<void> Append(const SessionLock& lock, std::int64_t expected_seq,
                      const std::vector<StoredRecord>& records);

  Result<SessionLock> Acquire(const std::string& session_id, std::int64_t edition);

  void Release(const SessionLock& lock);
  void Fork(const ForkPoint& parent, const std::string& session_id);
  std::int64_t Post(const std::string& session_id, const std::string& kind, const Json& payload);
  void SaveSnapshot(const std::string& session_id, const std::optional<Snapshot>& snapshot);
  void MarkImported(const std::string& session_id, std::int64_t seq, std::int64_t inbox_id);

  // These are in reading.cpp.
  std::vector<StoredRecord> Read(const std::string& session_id, const RecordQuery& query);
  void Skim(const std::string& session_id, const SkimQuery& query);
  std::vector<SessionEntry> List(const SessionFilter& filter);
  std::optional<Snapshot> LoadSnapshot(const std::string& session_id);
  std::vector<std::string> CheckIntegrity();

  // These are in tasks.cpp. See SqlStore::Admit and TaskQueue::Claim.
  std::string SubmitTask(const TaskRequest& request);
  std::vector<TaskEntry> ClaimTasks(std::int64_t count, bool last_try);

  // These are in upkeep.cpp.
  void Erase(const Erasure& erasure);
  void Rewrite();
  // Leaves nothing of what was erased in the files. False if a reader is in the way.
  bool Scrub();
  void Backup(const std::filesystem::path& file);

  // Gives words for it once the write-ahead log has grown far past the size at which it is reset.
  std::optional<std::string> WatchWal();

  std::optional<std::int64_t> InboxStamp() const { return locks_.ReadStamp(); }  // On any thread.
  bool IsLocked(std::int64_t session_number) const { return locks_.IsLocked(session_number); }
  // True if a commit now has no other session to share it and no writer to wait for. Transact must
  // then follow: no other writer gets in before it.
  bool ReserveIfQuiet() {
    return !unwritable_ && locks_.CountMine() <= 1 && locks_.ReserveWriter();
  }
  bool is_read_only() const { return unwritable_.has_value(); }  // On any thread.
  Database& database() { return *database_; }
  // Empty for a log in memory.
  const std::string& path() const { return path_; }
  // Where the file was opened before it was moved.
  const std::vector<std::string>& former_paths() const { return former_paths_; }

 private:
  struct SessionRow {
    std::int64_t number;
    std::int64_t epoch;
    std::int64_t parent;  // 0 for none.
    std::int64_t parent_seq;
  };
  // The records from `first_seq` to `last_seq` that are stored under one session's number.
  struct Stretch {
    std::int64_t number;
    std::int64_t first_seq;
    std::int64_t last_seq;
  };
  struct Page;
  // Of records, by position. They save a listing from walking a chain of forks for each of them.
  using Times = std::map<std::int64_t, std::int64_t>;

  // These are in sqlite_opening.cpp.
  void Connect();
  void PrepareForWriting(const SqliteOptions& options, bool had_wal);
  void NotePath();
  void NoteDamage(Error damage);

  // These are in tasks.cpp. Call the first two within the transaction that stores the record.
  Result<void> CheckMark(std::int64_t session, const RunMark& mark);
  void ApplyMark(std::int64_t session, std::int64_t seq, const RunMark& mark);
  bool HasClaimedTask(std::int64_t session);

  std::optional<SessionRow> Find(const std::string& session_id);
  SessionRow Get(const std::string& session_id);
  std::int64_t LastSeq(const SessionRow& session);
  // The same, or the largest seq if the session's end lies on a damaged page.
  std::int64_t LastSeqAtMost(const SessionRow& session);
  SessionRow ParentOf(const SessionRow& fork);
  std::int64_t TimeOfRecord(const SessionRow& session, std::int64_t seq, Times& known);
  SessionEntry Describe(const Rows& row, Times& times);
  void Insert(std::int64_t number, const StoredRecord& record);
  // Before the session's snapshot goes: it may be all that stands in for a damaged record of
  // theirs.
  void HandSnapshotToForks(std::int64_t number);
  std::int64_t NumberToErase(const Erasure::Session& session);

  // Newest first.
  std::vector<Stretch> Lineage(const SessionRow& session);
  void ReadStretch(const Stretch& stretch, const RecordQuery& query, Page& page);
  void VisitRow(const Rows& row, std::string_view type, const SkimQuery& query);
  Result<StoredRecord> Restore(const Rows& row);
  // Nothing if a payload is missing or changed.
  std::optional<std::string> WithPayloads(std::string_view body);

  std::string path_;
  std::vector<std::string> former_paths_;
  Access access_;
  LockFile locks_;
  std::optional<Database> database_;
  std::optional<Error> damage_;             // Of the file as a whole.
  std::optional<Error> unwritable_;         // What each write fails with.
  std::vector<std::int64_t> newly_locked_;  // In the open transaction.
  std::size_t unwatched_bytes_ = 0;
  bool wal_is_large_ = false;
};

}  // namespace modrail::sqlite
