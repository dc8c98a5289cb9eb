#pragma once

// The tools, resources and prompts of MCP servers.

#include <vector>

#include "modrail/mod.hpp"
#include "mods/common/claude/mcp.hpp"
#include "mods/mcp/server.hpp"

namespace modrail::mods::mcp {

// Starts the servers at each opening. One that fails is reported, and the session goes on. Its
// subagents use the same ones.
Mod MakeMod(std::vector<Server> servers);

}  // namespace modrail::mods::mcp
