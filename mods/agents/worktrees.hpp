#pragma once

// A git worktree for a subagent. Its parent makes it, and notes it in the state that the subagent
// begins with. The subagent moves there, and removes it at its end unless it holds work.

#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods::agents {

// For the main agent, it also adds the tools of worktree_tools.hpp.
void RegisterWorktrees(Registrar& on);

// Where the subagent's work is, for its parent's model. It is empty if it left no worktree.
Task<std::string> WorktreeInWords(Host& host, std::string agent_id);

}  // namespace modrail::mods::agents
