#pragma once

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

inline constexpr int kLiveAgentsMax = 64;  // Beneath one session, at all depths together.

// Who has asked for a subagent, and how.
enum class Asker { kWaitingMod, kStartingMod, kModel };

// A subagent that has ended, and the run with which its session is to go on.
struct Continuation {
  std::string agent_id;
  std::int64_t run = 0;
};

// Raises agent.spawn, settles the subagent's type and model, and writes `agent.spawned` at the
// scope's key. It starts nothing, and writes no such record if it fails.
Task<Result<void>> Spawn(kernel::Scope scope, AgentRequest request, Asker asker,
                         std::optional<Continuation> continuation = {});

}  // namespace modrail::engine
