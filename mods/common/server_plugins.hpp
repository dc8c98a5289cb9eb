#pragma once

#include <map>
#include <string>

namespace modrail::mods {

// The plugin that has each MCP server. The mod `mcp` keeps it in SessionInfo::Shared.
struct ServerPlugins {
  std::map<std::string, std::string> by_server;  // Empty for a server that is no plugin's.
};

}  // namespace modrail::mods
