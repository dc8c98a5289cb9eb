#pragma once

// EnterWorktree and ExitWorktree, by which the main agent moves to a worktree and back. They are
// offered only in a git repository.

#include "modrail/mod.hpp"

namespace modrail::mods::agents {

void RegisterWorktreeTools(Registrar& on);

}  // namespace modrail::mods::agents
