#pragma once

// Snapshots into exports and backups, and out of the former. `stores` is the log's folder of them.
// Everything here blocks, and throws ResultError.

#include <filesystem>

#include "modrail/persistence/event_store.hpp"

namespace modrail::snapshots {

// Gives `write` the lines that hold the snapshots of a session and its subagents, and says whether
// there were any. What the stores lack is left out.
Task<bool> ExportSnapshots(EventStore& store, std::filesystem::path stores, std::string session_id,
                           std::function<void(const Json&)> write);

// Says whether the line is one of those.
bool ImportSnapshots(const std::filesystem::path& stores, const Json& line);

// Makes the new folder `copy` like `stores`, durably, and gives its size in bytes. Call it once the
// log is copied, so that it has all which that copy names.
std::uintmax_t BackUpStores(const std::filesystem::path& stores, const std::filesystem::path& copy);

}  // namespace modrail::snapshots
