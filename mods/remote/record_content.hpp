#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "modrail/mod.hpp"

namespace modrail::mods::remote {

// What the model reads of a built-in tool's record that a script has made or edited. It holds
// nothing that the record does not. There is none for another tool, or a record of another shape.
std::optional<std::vector<Content>> ContentOfRecord(std::string_view tool, const Json& record);

}  // namespace modrail::mods::remote
