#pragma once

#include "modrail/base/json.hpp"

namespace modrail::debugger {

// The page as HTML, with its style, its script and `boot` within it.
std::string PageText(const Json& boot);

}  // namespace modrail::debugger
