// Taking things out of a log for good. Each call is all or nothing, leaves a receipt, and then has
// the store purge its files. It fails with kBusy if a session that it would change is open, and
// with kRefused if one is on hold. Files that mods derive from a session are the caller's to
// remove: see mods::RemoveCaches.
//
// Any thread may call these. The store must outlive the task, and `on_erased` runs on the caller's
// executor. If only the purge fails, the call gives an Error although the erasure stands. A dry run
// fails with kRefused for an open session too.
#pragma once

#include <string>
#include <vector>

#include "modrail/base/clock.hpp"
#include "modrail/persistence/event_store.hpp"

namespace modrail {

struct RecordPlace {
  std::string session_id;
  std::int64_t seq = 0;
  MODRAIL_FIELDS(RecordPlace, session_id, seq)
};

// It holds nothing of what was erased.
struct ErasureReceipt {
  std::string action;                 // "erase", "prune" or "redact".
  std::string time;                   // In RFC 3339.
  std::vector<std::string> sessions;  // Those removed, or those whose history has changed.
  std::int64_t records = 0;           // Removed or changed.
  std::vector<RecordPlace> changed;
  std::vector<std::string> forks;  // They keep the records that they shared with a removed session.
  std::vector<RecordPlace> left;   // Up to 100 that still have some of the text.
  std::vector<std::string> skipped;  // Each with the reason.
  MODRAIL_FIELDS(ErasureReceipt, action, time, sessions, records, changed, forks, left, skipped)
};

struct ErasureOptions {
  bool dry_run = false;  // Only the receipt is made, and it is not kept.
  std::shared_ptr<Clock> clock = Clock::System();
  // Awaited when only the change to the log is left to do, which an error prevents. For a text or a
  // record, `is_copy` says whether the content of a file must go with it.
  using CopyTest = std::function<bool(std::string_view content)>;
  std::function<Task<Result<void>>(const ErasureReceipt&, CopyTest is_copy)> before_erasing;
  // Called once the erasure is committed, even if the purge then fails.
  std::function<void(const ErasureReceipt&)> on_erased;
};

// Removes a session and its subagents. What it wrote to mods' stores stays.
Task<Result<ErasureReceipt>> EraseSession(EventStore& store, std::string session_id,
                                          ErasureOptions options = {});

// The same for each session that was last written before `before_ms`, unless it or a subagent is
// open, on hold or in a run.
Task<Result<ErasureReceipt>> PruneSessions(EventStore& store, std::int64_t before_ms,
                                           ErasureOptions options = {});

// Puts kErasedMark in the place of a record's text, and of its copies in the sessions that are
// related to it by forks and subagents. A copy is the whole of one of its strings, the start of a
// long one, or a word of it that looks like a key.
Task<Result<ErasureReceipt>> EraseRecord(EventStore& store, RecordPlace place,
                                         ErasureOptions options = {});

// The same for `text`, in the sessions related to `session_id`, or in all if that is empty.
Task<Result<ErasureReceipt>> EraseText(EventStore& store, std::string session_id, std::string text,
                                       ErasureOptions options = {});

}  // namespace modrail
