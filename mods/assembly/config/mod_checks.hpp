#pragma once

#include "mods/assembly/config/loaded.hpp"

namespace modrail::mods::config {

// Warns of each call, event and tool in a script's text that modrail lacks, or that needs a screen.
void CheckUses(Loaded& loaded);

}  // namespace modrail::mods::config
