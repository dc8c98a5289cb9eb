#pragma once

#include <memory>
#include <vector>

#include "modrail/mod.hpp"
#include "mods/mcp/pool.hpp"

namespace modrail::mods::mcp {

// The tools that list and read resources; none unless a server has any. Each connection has its
// listing at the same index.
std::vector<Tool> ResourceTools(const SessionInfo& session,
                                const std::vector<std::shared_ptr<Connection>>& connections,
                                const std::vector<Listing>& lists);

}  // namespace modrail::mods::mcp
