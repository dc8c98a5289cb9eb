#pragma once

#include <vector>

#include "modrail/mods/configuration.hpp"

namespace modrail::cli {

// Adds what is known of the logins to the MCP servers, for `check`. It asks no server.
void CheckLogins(const mods::Configuration& configuration, std::vector<mods::ActiveEntry>& active,
                 std::vector<mods::Problem>& problems);

}  // namespace modrail::cli
