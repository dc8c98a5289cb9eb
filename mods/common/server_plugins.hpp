#pragma once

#include <map>
#include <string>

namespace modrail::mods {

// The plugin whose MCP server has each tool. The mod `mcp` keeps it in SessionInfo::Shared.
struct ServerPlugins {
  std::map<std::string, std::map<std::string, std::string>> by_session_and_tool;
};

}  // namespace modrail::mods
