#pragma once

// Raises ConfigChange when a settings file changes.

#include <map>
#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods::settings {

// `sources` has each file's, as that event names it, by its path. A file need not exist yet.
void WatchForChanges(Registrar& on, std::map<std::string, std::string> sources);

}  // namespace modrail::mods::settings
