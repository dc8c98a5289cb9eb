#pragma once

#include <array>
#include <set>
#include <string>

namespace modrail::mods {

// The calls of `mcp.call` that are under way. The mod `mcp` keeps them in SessionInfo::Shared.
struct ServerCalls {
  using Call = std::array<std::string, 3>;  // The session, the mod that calls, and the tool.
  std::multiset<Call> open;
};

}  // namespace modrail::mods
