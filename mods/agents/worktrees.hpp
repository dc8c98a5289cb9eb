#pragma once

// A git worktree for a subagent. Its parent makes it, and notes it in the state that the subagent
// begins with. The subagent moves there, and removes it at its end unless it holds work.

#include <set>
#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods::agents {

// The calls of Agent that ask for a worktree, whatever their type's definition says. Each is a
// session's id and a call's. Get it with SessionInfo::Shared.
struct CallsForWorktrees {
  std::set<std::pair<std::string, std::string>> ids;
};

void RegisterWorktrees(Registrar& on);

// Follows each call of Agent. It removes a worktree that was made for a subagent that never
// started.
Task<> SettleWorktree(Host& host, std::string tool_use_id, bool has_started);

bool HasWorktree(const Host& host, const std::string& type);

// Where the subagent's work is, for its parent's model. It is empty if it left no worktree.
Task<std::string> WorktreeInWords(Host& host, std::string agent_id);

}  // namespace modrail::mods::agents
