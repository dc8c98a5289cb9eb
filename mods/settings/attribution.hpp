#pragma once

#include "modrail/mod.hpp"

namespace modrail::mods::settings {

// Tells the model how to end commits and pull requests, as the setting `attribution` and the
// handlers of attribution.text would have it. By default it is told nothing.
void AddAttribution(Registrar& on, const Json& setting);

}  // namespace modrail::mods::settings
