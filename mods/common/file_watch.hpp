#pragma once

// The files that hooks and scripts have named, whose changes raise FileChanged.

#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods {

// `paths` take the place of those that `owner` has named before. The first call of a session sets a
// timer on `host`. Fails for what is no list of paths, or too long a one.
Result<void> WatchFiles(Host& host, const std::string& owner, const Json& paths);

}  // namespace modrail::mods
