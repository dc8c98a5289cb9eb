#pragma once

#include <string>

#include "modrail/base/json.hpp"

namespace modrail::mods {

// Whether a plugin's option may hold a secret, by its name or by its looks. Few authors mark one as
// sensitive, so it errs on that side.
bool MayBeSecretOption(const std::string& key, const Json& value);

}  // namespace modrail::mods
