#pragma once

// Patches, merges and the fate of lines. Each function blocks, and throws ResultError.

#include "snapshots/git/trees.hpp"

namespace modrail::snapshots {

struct PatchedFile {
  std::string path;
  std::string status;  // "added", "modified", "deleted" or "renamed".
  std::optional<std::string> old_path;
  std::size_t insertions = 0;
  std::size_t deletions = 0;
  bool is_binary = false;
  std::string hunks;  // Its part of the patch, from the first line that begins with "@@".
};

struct Patch {
  std::vector<PatchedFile> files;
  std::string text;  // As `git apply` takes it.
};

// Of changes to different paths. A side that is no file or link counts as absent.
Patch PatchOf(Objects& objects, const std::vector<FileChange>& changes);

// `ours` with the change from `base` to `theirs`, or nothing if the two conflict. With
// `theirs_win`, there is always a result.
std::optional<FileState> Merge(Objects& objects, const FileState& base, const FileState& ours,
                               const FileState& theirs, bool theirs_win = false);

// With their line ends.
std::vector<std::string_view> LinesOf(std::string_view text);

// For each line of `after`, the index that it has in `before`, unless it is new.
std::vector<std::optional<std::size_t>> LineOrigins(std::string_view before, std::string_view after,
                                                    bool ignores_line_ends);

}  // namespace modrail::snapshots
