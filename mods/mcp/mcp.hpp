#pragma once

// The tools, resources and prompts of MCP servers.

#include <vector>

#include "modrail/mod.hpp"
#include "mods/common/claude/mcp.hpp"
#include "mods/mcp/server.hpp"

namespace modrail::mods::mcp {

// Starts the servers at each opening. One that fails is reported, and the session goes on. Its
// subagents use the same ones.
//
// Each start is an McpConnect of the engine's, and a handler that does not pass that on holds the
// server back until a mod asks for it. A mod's own McpConnect or McpCall waits for those handlers,
// so one of them that is written in C++ must not wait for such a call.
Mod MakeMod(std::vector<Server> servers);

}  // namespace modrail::mods::mcp
