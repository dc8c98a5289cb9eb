#pragma once

// The work of the tools on files, which blocks. Their inputs and structured results are those of
// Claude Code's tools of the same names, so that hooks written for it can read them.

#include <cstddef>
#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

#include "environments/files/sighting.hpp"
#include "modrail/events/message.hpp"
#include "platform/files.hpp"
#include "rules/search_screen.hpp"

namespace modrail::environments {

inline constexpr std::size_t kOutputBytesMax = 30'000;
inline constexpr std::size_t kReadLineBytesMax = 2000;
inline constexpr std::size_t kFileBytesMax = 64 * 1024 * 1024;

// One call of a tool that works on files.
struct FileCall {
  const Json& input;
  std::filesystem::path cwd;
  ForbiddenFiles log_files;
  std::stop_token stop;  // Requested when the call is cancelled.
  std::vector<std::string> secrets;

  // The absolute path at `key`, or the current directory if there is none.
  std::filesystem::path PathAt(std::string_view key) const;
  // A whole number that the schema has vouched for, or `fallback`.
  std::size_t CountAt(std::string_view key, std::size_t fallback) const;
};

// Read, Write, Edit and NotebookEdit, all with their path as `file_path`. Each is given what the
// caller knows of the file, and brings that up to date.
Result<ToolResult> ReadForModel(const FileCall& call, Knowledge& knowledge);
Result<ToolResult> WriteWhole(const FileCall& call, Knowledge& knowledge);
Result<ToolResult> EditInPlace(const FileCall& call, Knowledge& knowledge);
Result<ToolResult> EditCell(const FileCall& call, Knowledge& knowledge);

// Glob and Grep. `screen` may be null.
Result<ToolResult> FindByName(const FileCall& call, const rules::Screen& screen);
Result<ToolResult> FindByContent(const FileCall& call, const rules::Screen& screen);

// If Glob's pattern leads out of its `path`, moves that part there, where guards look for it.
void MoveEscapeToPath(Json& input);

}  // namespace modrail::environments
