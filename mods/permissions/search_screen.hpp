#pragma once

#include "mods/common/screen.hpp"
#include "rules/policy.hpp"

namespace modrail::mods::permissions {

// Keeps from Grep and Glob what `Read` could not read unasked, by `policy` and by the changes that
// hooks have made to it in the session.
ScreenMaker SearchScreens(rules::Policy policy);

}  // namespace modrail::mods::permissions
