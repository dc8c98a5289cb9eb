#pragma once

#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {

// A script's answer, in the bus's form, without the fields that its event does not take. They stay,
// and so fail the hook, if they are all that it has, or if one may be a guard's misspelt objection.
Json WithoutSpareFields(const Passage& passage, Json answer);

}  // namespace modrail::mods::remote
