#pragma once

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// The leg's handlers and vetoes, or what their mods declared in their place. One that was declared
// without a description is left out, so a mod can say that it has none.
std::vector<Listener> ListenersOf(const Leg& leg);

}  // namespace modrail::engine
