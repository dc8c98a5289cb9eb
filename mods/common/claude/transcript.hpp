#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "modrail/base/async.hpp"
#include "modrail/mod.hpp"

namespace modrail::mods {

// A session's conversation in Claude Code's line format, for hooks to read. It is a cache of the
// log: it is only appended to, unless it turns out not to be what the log gives.
class Transcript {
 public:
  Transcript(std::filesystem::path file, SessionInfo session)
      : file_(std::move(file)), session_(std::move(session)) {}

  // Brings the file up to date with all that has been recorded.
  Task<Result<void>> Update(Host& host);

  const std::filesystem::path& file() const { return file_; }

 private:
  struct Progress {
    std::int64_t seq = 0;
    std::int64_t time_ms = 0;  // Of that record.
    std::uintmax_t bytes = 0;
    std::string cwd;
    std::string prompt;
    std::string prompt_id;
    std::vector<std::string> steering;
    Json last_line_id;
    std::map<std::string, Reply> replies;  // Until their step has finished.
    std::map<std::string, ToolResult> results;
    MODRAIL_FIELDS(Progress, seq, time_ms, bytes, cwd, prompt, prompt_id, steering, last_line_id,
                   replies, results)
  };

  // A bookmark beside a long transcript spares the next process from reading the whole session.
  std::filesystem::path bookmark() const { return file_.native() + ".bookmark"; }
  Task<> GoToBookmark(Host& host);
  Task<Result<void>> CatchUp(Host& host);
  void Note(const Record& record);
  std::string LineFor(const Record& record);
  std::string Line(const Record& record, Json message, Json more = Json::object());
  std::string ResultLine(const Record& record, const std::string& id, const ToolOutcome& outcome);
  std::string IdOf(const Record& record) const;

  std::filesystem::path file_;
  SessionInfo session_;
  Progress progress_;
  std::int64_t bookmarked_seq_ = 0;
  Mutex updating_;
};

// Content as the Messages API has it: a string if it is all text, and otherwise blocks.
Json ContentJson(const std::vector<Content>& content);

}  // namespace modrail::mods
