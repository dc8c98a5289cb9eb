#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "modrail/persistence/event_store.hpp"

namespace modrail {

struct RecordDamage {
  std::int64_t seq = 0;
  std::string problem;
  MODRAIL_FIELDS(RecordDamage, seq, problem)
};

struct SessionReport {
  std::string session_id;
  std::int64_t kept = 0;  // The records before the first damage. A fork may start from the last.
  std::optional<std::int64_t> dropped;  // The others; empty if even their number is lost.
  std::vector<RecordDamage> damaged;    // The first 100 at most.
  MODRAIL_FIELDS(SessionReport, session_id, kept, dropped, damaged)
};

// Checks the sequence, checksum, payloads and form of every record of a session. If it finds
// damage it deletes the snapshots that would let the session load without meeting it.
Task<Result<SessionReport>> VerifySession(EventStore& store, SessionEntry entry);

}  // namespace modrail
