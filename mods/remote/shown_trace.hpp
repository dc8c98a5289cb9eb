#pragma once

#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {

// `next.trace`, as Claude Code has it: an entry for each mod, and one for the engine with all that
// is built in.
Json ShowTrace(const Passage& passage, const std::vector<TracedLink>& links);

// Records the links' times, or gives them those that were recorded, so that a script that looks at
// them replays. Call it before `next`, to keep the order of host calls, and await it after.
Task<> PinTimes(Host& host, std::shared_ptr<std::vector<TracedLink>> links);

}  // namespace modrail::mods::remote
