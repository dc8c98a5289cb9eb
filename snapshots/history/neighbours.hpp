#pragma once

#include "snapshots/history/undo.hpp"

namespace modrail::snapshots {

// The other sessions of the log that have worked at `place` since `since_us`. One that cannot be
// read is named in `notes`. It throws ResultError.
Task<std::vector<Neighbour>> NeighboursOf(EventStore& store, std::string session_id, Place place,
                                          std::filesystem::path stores, std::int64_t since_us,
                                          std::vector<std::string>& notes);

}  // namespace modrail::snapshots
