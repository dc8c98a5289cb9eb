#pragma once

// The openings of subagents that have shared mods with one opening of the session at the top. What
// such a mod did in one of them may follow from what it saw in another.

#include "engine/src/replay/player.hpp"

namespace modrail::engine {

// Gives those that lie within `root`, in the order of their beginning. Their options have no
// runner.
Task<Result<std::vector<TapedOpening>>> LoadSubagentParts(EventStore& store,
                                                          const TapedOpening& root);

// Takes off all records from the first `family_seq` on that none of `parts` has, since a crash has
// lost it, it was erased, or it came after a fork. A subagent's part that is left empty goes too.
// Gives what was taken from the first part.
std::vector<Record> CutAtFirstGap(std::vector<TapedOpening>& parts);

}  // namespace modrail::engine
