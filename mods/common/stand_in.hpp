#pragma once

#include "modrail/base/json.hpp"
#include "modrail/mods/stand_in.hpp"

namespace modrail::mods {

// `value`, with the copy's path in the place of the project's in each of its strings.
Json InStandIn(const StandIn& stand_in, Json value);
// The reverse.
Json OutOfStandIn(const StandIn& stand_in, Json value);

}  // namespace modrail::mods
