#pragma once

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

inline constexpr int kLiveAgentsMax = 64;  // Beneath one session, at all depths together.

// Raises agent.spawn, and works the subagent's session to its end. If that is suspended, so is the
// parent's run; asking again at the same key takes it up.
Task<Result<RunResult>> RunAgent(kernel::Scope scope, AgentRequest request);

}  // namespace modrail::engine
