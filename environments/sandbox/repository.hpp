#pragma once

// Lets git commit in a sandbox, and keeps what git would run out of reach. Each function blocks.

#include <filesystem>
#include <set>
#include <vector>

namespace modrail::environments {

// What in a repository could make the user's git run a program.
struct RepositoryGuards {
  std::set<std::filesystem::path> read_only;
  std::set<std::filesystem::path> writable;  // Its folder, if that lies elsewhere.
};

// Adds those of the work tree whose ".git" is `entry`, with its submodules' and linked work trees'.
// It makes a missing folder of hooks, so that there is one to protect.
void GuardRepository(const std::filesystem::path& entry, RepositoryGuards& guards);

// Whether git may still be filling the folder as a new worktree.
bool IsBeingCheckedOut(const std::filesystem::path& folder);

// The files of a repository that a command has just made which could run a program.
std::vector<std::filesystem::path> DangersOfNewRepository(const std::filesystem::path& entry);

}  // namespace modrail::environments
