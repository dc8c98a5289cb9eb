#pragma once

// A git worktree holds a copy of each tracked file. What restricts a file restricts its copies.

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "modrail/base/fields.hpp"

namespace modrail::rules {

// Where agents' worktrees are made, from the project's folder.
inline constexpr const char* kWorktreesFolder = ".claude/worktrees";

// Logs hold this, so its fields are permanent. All are real paths of the tops of checkouts.
struct Worktrees {
  // The project's, and if that lies in a kWorktreesFolder, the one that it was made from.
  std::set<std::string> originals;
  std::set<std::string> copies;  // Those that git knows of, and all in a kWorktreesFolder.
  MODRAIL_FIELDS(Worktrees, originals, copies)

  // Those of the project at `root`, as they are now. It blocks briefly.
  static Worktrees Of(const std::filesystem::path& root);

  // The part that bears on `paths`, as a log can hold it. Nothing if none does.
  std::optional<Worktrees> Around(const std::vector<std::filesystem::path>& paths) const;

  // The paths that `path` may be a copy of. One in a kWorktreesFolder has some even if this is
  // empty. These two touch no file.
  std::vector<std::filesystem::path> OriginalsOf(const std::filesystem::path& path) const;
  // Where the copies of a real path beneath an original would be.
  std::vector<std::filesystem::path> CopiesOf(const std::filesystem::path& path) const;
};

// The folders in the project's kWorktreesFolder, by their real paths. It blocks briefly.
std::vector<std::filesystem::path> WorktreesWithin(const std::filesystem::path& root);

}  // namespace modrail::rules
