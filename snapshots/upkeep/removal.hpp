#pragma once

// Taking snapshots out for good. `stores` is the log's folder of them. Each task throws
// ResultError.

#include <filesystem>

#include "modrail/engine/erasure.hpp"

namespace modrail::snapshots {

// Call it before these sessions are erased, since only their records tell where their snapshots
// are. It says whether the note could not be written, as on a full disk, so that RemoveUnused must
// be told `always`.
Task<bool> NoteDebt(EventStore& store, std::filesystem::path stores,
                    std::vector<std::string> session_ids);

// Removes all that no session's records name from the stores that have a debt, or `always` from
// all. After a failure the debt stays for the next call.
Task<> RemoveUnused(EventStore& store, std::filesystem::path stores, bool always);

// Removes each version of a file that `is_copy` from the snapshots of these sessions, or of all if
// there are none, and says how many there are. It changes nothing if one of them is open or on
// hold.
Task<std::size_t> EraseContent(EventStore& store, std::filesystem::path stores,
                               std::vector<std::string> session_ids,
                               ErasureOptions::CopyTest is_copy, bool is_dry_run);

}  // namespace modrail::snapshots
