#pragma once

// What the model is told of a command that Bash has started in the background.

#include <set>

#include "mods/common/workplace.hpp"

namespace modrail::mods::workspace {

// The runs of one session whose processes were killed with them.
using CutRuns = std::set<std::int64_t>;

// A call of Monitor, for which Bash starts a command.
struct Watch {
  std::string tool_use_id;
  std::int64_t timeout_ms = 0;
};

struct BackgroundCommand {
  std::shared_ptr<Workplace> workplace;  // It keeps `where` alive.
  environments::Environment* where = nullptr;
  std::shared_ptr<const CutRuns> cut_runs;
  std::string session_id;
  std::int64_t run = 0;
  std::string tool_use_id;
  std::string command;
  std::string description;  // It may be empty.
  std::filesystem::path output;
  bool may_outlive = false;    // Whether it goes on if this process dies.
  std::optional<Watch> watch;  // Then the model is told of its lines too.
};

// Has the engine follow it to its end, and gives the result of the call that started it.
Task<ToolResult> FollowCommand(Host& host, BackgroundCommand started);

}  // namespace modrail::mods::workspace
