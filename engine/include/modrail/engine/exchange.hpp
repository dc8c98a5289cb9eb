#pragma once
// Sessions into a log and out of it.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "modrail/persistence/event_store.hpp"

namespace modrail {

// Gives `write` the lines of one JSONL file that holds the session and its subagents. Entries that
// wait in an inbox are left out.
Task<Result<void>> ExportSession(EventStore& store, std::string session_id,
                                 std::function<void(const Json& line)> write);

struct ImportReport {
  std::int64_t files = 0;
  std::set<std::string> sessions;   // Those that gained something, but for subagents'.
  std::set<std::string> subagents;  // Those.
  std::int64_t records = 0;
  std::int64_t replies = 0;
  std::int64_t tool_calls = 0;
  Usage usage;
  std::int64_t known_lines = 0;       // They had been imported before.
  std::int64_t skipped_lines = 0;     // They are no messages, or are no JSON.
  std::int64_t broken_lines = 0;      // The latter alone.
  std::vector<std::string> problems;  // One for each file or session that was left out.
};

// Reads a file that ExportSession wrote, a transcript of Claude Code's, or each `.jsonl` file
// beneath a folder, and adds to the log what it does not yet have. One file is in memory at a time.
// An imported session names no code to load. This call reads files on its caller's thread.
Task<Result<void>> Import(EventStore& store, std::filesystem::path path, ImportReport& report);

}  // namespace modrail
