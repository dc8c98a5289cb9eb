#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "modrail/base/async.hpp"
#include "modrail/mod.hpp"

namespace modrail::mods::hooks {

// A session's conversation in Claude Code's line format, for hooks to read. It is a cache of the
// log: it is only appended to, unless it turns out not to be what the log gives.
class Transcript {
 public:
  Transcript(std::filesystem::path file, std::string session_id)
      : file_(std::move(file)), session_id_(std::move(session_id)) {}

  // Brings the file up to date with all that has been recorded.
  Task<Result<void>> Update(Host& host);

  const std::filesystem::path& file() const { return file_; }
  // Names the latest prompt; empty before the first.
  const std::string& prompt_id() const { return progress_.prompt_id; }

 private:
  struct Progress {
    std::int64_t seq = 0;
    std::uintmax_t bytes = 0;
    std::string cwd;
    std::string prompt;
    std::string prompt_id;
    Json last_line_id;
    std::map<std::string, Reply> replies;  // Until their step has finished.
    std::map<std::string, ToolResult> results;
  };

  Task<Result<void>> CatchUp(Host& host);
  std::string LineFor(const Record& record);
  std::string Line(const Record& record, Json message, Json more = Json::object());
  std::string ResultLine(const Record& record, const std::string& id, const ToolOutcome& outcome);
  std::string IdOf(const Record& record) const;

  std::filesystem::path file_;
  std::string session_id_;
  Progress progress_;
  bool updating_ = false;
  std::optional<Condition> idle_;
};

// Content as the Messages API has it: a string if it is all text, and otherwise blocks.
Json ContentJson(const std::vector<Content>& content);

}  // namespace modrail::mods::hooks
