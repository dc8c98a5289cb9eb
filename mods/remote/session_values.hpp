#pragma once

// The values of the host events on the session and its agents, in Claude Code's shapes.

#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {

Json ShowAgents(const Json& agents, const Surroundings& surroundings);
Json ShowAgentBounds(const Json& bounds);
Json ShowCommands(const Json& commands);
Json ShowRepository(const Json& repository);
Json ShowVersion(const Json& version);

// What agent.spawn gives where it waits for the subagent's end.
Json ShowAgentsRun(const Json& model, const RunResult& run);
// The turn.complete of a subagent, from that.
Json ShowAgentsEnd(const Json& spawned);
// The member `origin` of a session.append with these fields, or none if the usual one holds.
Task<Json> OriginOfRow(Host& host, Json fields);

// For the hooks on those events.
Shapes SessionValueShapes();

}  // namespace modrail::mods::remote
