#pragma once

#include "modrail/mod.hpp"

namespace modrail::mods::teams {

// The tools by which a model deals with what works beside it: SendMessage, ListAgents and TaskStop.
Mod MakeMod();

}  // namespace modrail::mods::teams
