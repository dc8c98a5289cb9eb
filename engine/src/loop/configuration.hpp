#pragma once

// What the model is told besides the conversation: the system prompt and the tools.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// Works both out as the leg opens, and records them if they have changed.
Task<> Configure(Leg& leg, const kernel::Scope& scope, const std::vector<std::string>& mods);

// Whether Reconfigure has work to do before the next step.
bool NeedsConfiguring(const Leg& leg);
Task<> Reconfigure(Leg& leg);

}  // namespace modrail::engine
