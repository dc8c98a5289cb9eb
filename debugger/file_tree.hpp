#pragma once

#include "debugger/file_history.hpp"

namespace modrail::debugger {

// What lay at `path` at that record: a folder's `members`, or a file's `text` and `blame`. Without
// snapshots there are only the files whose whole text is known from recorded edits. If the files of
// that record are not known, `unknown` says why. It blocks, and throws ResultError.
Json TreeAsJson(const FileHistory& history, const snapshots::Position& position,
                const std::string& path);

}  // namespace modrail::debugger
