#pragma once

#include "engine/src/agents/spawning.hpp"
#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// Raises agent.spawn, and works the subagent's session to its end. If that is suspended, so is the
// parent's run; asking again at the same key takes it up.
Task<Result<RunResult>> RunAgent(kernel::Scope scope, AgentRequest request);

// The same up to the subagent's start. From there on a job of the leg's works it, in the
// background.
Task<Result<SpawnedAgent>> StartAgent(kernel::Scope scope, AgentRequest request);
// Waits for that job, and suspends the run if the subagent was suspended.
Task<Result<RunResult>> AwaitAgent(kernel::Scope scope, std::string agent_id);
// Has one that has ended go on with the request's prompt, in the background.
Task<Result<void>> ContinueAgent(kernel::Scope scope, AgentRequest request, Asker asker,
                                 Continuation continuation);
// See Host::StopAgent.
Task<Result<void>> StopAgent(kernel::Scope scope, std::string agent);
// Whether the leg's run is being ended by a cancel or a limit, which no replay follows.
bool IsCutOff(const Leg& leg);
// See LegOptions::take_up_agents.
void TakeUpAgents(Leg& leg);

}  // namespace modrail::engine
