#pragma once

// The values of the host events on the session and its agents, in Claude Code's shapes.

#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {

Json ShowAgents(const Json& agents, const std::string& cwd);
Json ShowAgentBounds(const Json& bounds);
Json ShowCommands(const Json& commands);
Json ShowRepository(const Json& repository);
Json ShowVersion(const Json& version);

// For the hooks on those events.
Shapes SessionValueShapes();

}  // namespace modrail::mods::remote
