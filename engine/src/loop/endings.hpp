#pragma once

// How a station, and a run, come to their end.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// Writes the record that ends a station of the run, after accounting for whatever an earlier leg
// began there and this one did not take up.
Task<> CloseStation(Leg& leg, RecordBody closing);
// The same for its last. A run in which a mod's subagent has reached the limit on cost fails.
Task<> CloseRun(Leg& leg, RunEnded ended);

// Waits until no subagent is at work in the background.
Task<> AwaitBackground(Leg& leg);
// Whether a run that is about to end has any to wait for.
bool MustAwaitBackground(Leg& leg);
// Waits for those, and suspends the run if one of them has been suspended.
Task<> JoinBackground(Leg& leg);

// Raises turn.complete, unless that was done at this step or the run had no prompt for the model.
Task<> AnnounceEnd(Leg& leg, RunEnded ended);

// Does that, waits for the background, and writes `ended`.
Task<> EndRun(Leg& leg, RunEnded ended);

}  // namespace modrail::engine
