#pragma once

// What `$.vcs.detect` tells of the git repository that holds a folder.

#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {

// `asked` is `{path}`. Gives null outside a repository. It is an effect, and no event.
Task<Result<Json>> DetectWorkingCopy(Host& host, const Surroundings& surroundings, Json asked);

}  // namespace modrail::mods::remote
