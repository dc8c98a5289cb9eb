#pragma once

// The files that hooks and scripts have named, whose changes raise FileChanged.

#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods {

// `paths` take the place of those that `owner` has named before. The first call of a session sets a
// timer on `host`. Fails for what is no list of paths, or too long a one.
Result<void> WatchFiles(Host& host, const std::string& owner, const Json& paths);

// Has a timer on `host` call `tell` for each change of these files, in the place of that event.
using ChangeFunction = std::function<Task<>(Host&, FileChanged)>;
void WatchOwnFiles(Host& host, std::vector<std::string> paths, ChangeFunction tell);

}  // namespace modrail::mods
