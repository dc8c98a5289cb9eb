#pragma once

#include <string>
#include <vector>

#include "modrail/mod.hpp"

namespace modrail::mods::fallback {

// Gives a step whose model is overloaded or unavailable to each of `models` in turn. One without a
// provider is of the step's own. Put it above the model clients, so that their retries come first.
Mod MakeMod(std::vector<std::string> models);

}  // namespace modrail::mods::fallback
