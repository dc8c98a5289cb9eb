#pragma once

#include <string>

#include "modrail/base/json.hpp"

namespace modrail::mods::workspace {

// What git and gh say they have done, as the `gitOperation` of Bash's record has it: a `commit`, a
// `push`, a `branch` that was merged or rebased onto, and a `pr`. Empty if they tell of none.
Json GitOperationIn(const std::string& command, const std::string& output);

}  // namespace modrail::mods::workspace
