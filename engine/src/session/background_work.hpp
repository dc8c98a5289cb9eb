#pragma once

// The work that mods leave in the background. Its records have the keys of inputs, since its end
// goes by the clock, and a replay does not run the tool that began it.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// See Host::Follow and Host::StopTask.
Result<void> FollowWork(const kernel::Scope& scope, BackgroundWork work);
Task<Result<BackgroundTask>> StopFollowedWork(kernel::Scope scope, std::string id);

// What is under way in this session and beneath it.
std::vector<BackgroundTask> WorkUnderWay(Leg& leg);

// Tells the model of the work that an earlier opening has left. Call it before any run goes on.
void TellOfLostWork(Leg& leg);

}  // namespace modrail::engine
