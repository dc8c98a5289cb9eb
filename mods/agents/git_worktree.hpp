#pragma once

// Makes and removes one worktree, where the session's tools act.

#include <optional>
#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods::agents {

// Logs hold this, so its fields are permanent.
struct Worktree {
  std::string path;
  std::string branch;
  std::string base;  // The commit that it began with. Both are empty if a hook has made it.
  std::optional<std::int64_t> made_ms;  // Only in the sandbox.
  MODRAIL_FIELDS(Worktree, path, branch, base, made_ms)

  bool is_of_hook() const { return base.empty(); }
  std::string InWords() const;
};

// What the mod's state has under `key`.
Task<std::optional<Worktree>> NotedWorktree(Host& host, std::string key);

// Where one of that name lies, unless a hook makes it.
std::filesystem::path PlaceOfWorktree(const Host& host, const std::string& name);
Task<bool> IsFolderThere(Host& host, std::string path);

// The one that a hook makes, if any does.
Task<Result<std::optional<Worktree>>> WorktreeFromHooks(Host& host, std::string name);
// It is a call of Bash, since it writes a copy of the project: the rules and the mode have a say.
Task<Result<Worktree>> AddWorktree(Host& host, std::string name);
// The worktree of the project's repository at `path`, which somebody else has made.
Task<Result<Worktree>> ListedWorktree(Host& host, std::string path);

// Whether it has no change, no new commit and no new file, even an ignored one. In doubt it has.
Task<bool> IsUnused(Host& host, Worktree worktree);
// With its branch, and whatever it holds. One of a hook's is left to the hooks, if there are any.
Task<Result<void>> DiscardWorktree(Host& host, Worktree worktree);
// Fails if it holds work.
Task<Result<void>> RemoveIfUnused(Host& host, Worktree worktree);

}  // namespace modrail::mods::agents
