#pragma once

#include "modrail/engine/history.hpp"

namespace modrail::engine {

// Stores all of `records` or none, and counts them in `report`. With `distrusts`, no record of the
// session up to the last of these may name code to load.
Task<Result<void>> AppendImported(EventStore& store, SessionLock lock, std::vector<Record> records,
                                  bool distrusts, ImportReport& report);

Error TakenByAnother(const std::string& id);

}  // namespace modrail::engine
