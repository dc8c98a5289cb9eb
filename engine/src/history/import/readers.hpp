#pragma once

// The readers of the programs' files. Each takes any JSON, and passes over what it does not know.

#include <memory>

#include "engine/src/history/import/transcript.hpp"

namespace modrail::engine {

class HistoryReader {
 public:
  virtual ~HistoryReader() = default;

  // Give it the file's objects in order. It says whether it had a use for this one.
  virtual bool Add(const Json& line) = 0;
  // Those that have lines, a parent before its subagents. Call it once, at the end.
  virtual std::vector<Thread> TakeThreads() = 0;
};

// Claude Code's files have no header, so they are those that begin with neither of these.
// One of Codex's is known even if it has lost its header.
bool BeginsCodexHistory(const Json& first_line);
bool BeginsGeminiHistory(const Json& first_line);

std::unique_ptr<HistoryReader> MakeClaudeReader(const std::filesystem::path& file);
std::unique_ptr<HistoryReader> MakeCodexReader(const std::filesystem::path& file);
// It also reads the name of the project's folder, which lies beside the file.
std::unique_ptr<HistoryReader> MakeGeminiReader(const std::filesystem::path& file);

}  // namespace modrail::engine
