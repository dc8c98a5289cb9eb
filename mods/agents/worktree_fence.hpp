#pragma once

// Keeps the edits of an agent in a worktree off the project's own files, since a model goes on
// using the whole paths that it has learned before.

#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods::agents {

void RegisterFence(Registrar& on);

// From now on the agent edits nothing else of the project. An empty `worktree` lifts that.
Task<Result<void>> FenceIn(Host& host, std::string worktree);
// A subagent begins with its parent's fence, which this lifts if it works elsewhere.
Task<> ReviewFence(Host& host);

}  // namespace modrail::mods::agents
