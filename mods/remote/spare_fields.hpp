#pragma once

#include <string>
#include <vector>

#include "modrail/base/json.hpp"

namespace modrail::mods::remote {

// Takes out of a script's `answer` the fields that `event` does not take, and gives those that are
// no copy from `shown`, which is the event as the script saw it. They stay, and so fail the hook,
// if there is no other field or if one may be a guard's objection.
std::vector<std::string> DropSpareFields(const std::string& event, const Json& shown, Json& answer);

}  // namespace modrail::mods::remote
