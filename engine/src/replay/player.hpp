#pragma once

// Playing recorded openings: one alone, or that of a session together with its subagents'.

#include "engine/src/session/leg.hpp"
#include "modrail/engine/replay.hpp"

namespace modrail::engine {

// One opening, as far as it can be checked.
struct TapedOpening {
  // A link with no leg is to the part of `spawned.parent_id` that is being played.
  LegOptions options;
  SessionState truth;           // What the records before it add up to.
  std::vector<Record> records;  // The first is a SessionOpened.
};

// Plays them in the order of their records' `family_seq`, in which they must begin too. The first
// is that of the session at the top, and the others end with it. Gives what all its records add up
// to. An Error means that the mods could not be loaded.
Task<Result<SessionState>> PlayTogether(std::vector<TapedOpening> parts, ReplayReport& report);

}  // namespace modrail::engine
