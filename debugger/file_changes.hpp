#pragma once

// A history's changes as the page takes them. Each function blocks, and throws ResultError.

#include "debugger/file_history.hpp"

namespace modrail::debugger {

// The deeds of the session and of its subagents, each with its `index` in the history and the first
// of its paths.
Json DeedsAsJson(const FileHistory& history, const std::string& session_id);

// These two give `{files, more, notes}`. A file has its `hunks`, or else `omitted` says why not.
// `more` counts the files that are past the bound.
Json DeedAsJson(const FileHistory& history, const Deed& deed);
// What `modrail changes` prints.
Json NetChangeAsJson(const FileHistory& history, const std::string& session_id);

}  // namespace modrail::debugger
