#pragma once

// The events that an embedder puts to the mods beside whatever is running. Each is the firing of a
// timer of the engine's, so a replay raises it between the same two records.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// Raises the event soon. It is dropped if no handler waits for it, or while a run is being
// cancelled. Call it on the leg's executor.
void Interject(Leg& leg, std::string_view event, Json fields);

// Sets off those that the driver has. An opening calls it once, for a tape's sake.
void TakeInterjections(Leg& leg);

}  // namespace modrail::engine
