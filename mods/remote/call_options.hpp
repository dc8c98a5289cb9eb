#pragma once

// What becomes of the options of a call that its event has no field for.

#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {

// Null unless `name` is a host event's.
const EventDescription* FindHostEvent(std::string_view name);

// Takes them out of `fields`, and warns of each. If the call runs, writes, sends or permits
// something, an option might be meant to limit it, so it fails for any that is not known to be
// harmless.
Result<void> DropUnknownOptions(const Surroundings& surroundings, std::string_view event,
                                Json& fields);

}  // namespace modrail::mods::remote
