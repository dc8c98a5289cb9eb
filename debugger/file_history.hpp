#pragma once

// What is known of the files of one session and its subagents. The tasks throw ResultError.

#include "debugger/routes.hpp"
#include "modrail/base/async.hpp"
#include "snapshots/history/library.hpp"
#include "snapshots/history/steps.hpp"

namespace modrail::debugger {

// What one call did, or one rewind, or someone else between two calls.
struct Deed {
  std::vector<snapshots::Step> steps;          // At least one.
  std::vector<snapshots::FileChange> changes;  // Theirs together, by path, and without folders.
};

struct FileHistory {
  snapshots::Ledger ledger;  // Of the session at the top.
  snapshots::Library library;
  std::vector<snapshots::Step> steps;
  std::vector<Deed> deeds;
  std::vector<std::string> notes;
  std::string stamp;  // It changes whenever the rest may have.

  bool has_snapshots() const;
};

// Keeps the histories that were last asked for, as long as they are up to date.
class FileHistories {
 public:
  // Gives what `use` makes of the history that covers the session. `use` runs on another thread,
  // one at a time, and may block.
  Task<Json> With(const Context& context, std::string session_id,
                  std::function<Json(const FileHistory&)> use);

 private:
  Mutex turns_;
  std::map<std::string, FileHistory> kept_;  // By the session at the top.
};

// A path may be any bytes, and JSON may not. The page names a path by its token.
std::string TokenOfPath(const std::string& path);
std::string PathOfToken(const std::string& token);

// Who took a step: `{author, session_id, seq, time, tool_use_id, tool, prompt}`.
Json AuthorAsJson(const snapshots::Ledger& ledger, const snapshots::Step& step);

}  // namespace modrail::debugger
