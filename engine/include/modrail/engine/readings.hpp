#pragma once

#include <map>
#include <string>
#include <string_view>

#include "modrail/base/json.hpp"

namespace modrail {

// What a mod has read without asking the host, such as a script's own clock. It records them as the
// values of effects of the kind kKind. A replay has them here from before the mods register; take
// it from SessionInfo::Shared, on the runner's executor.
struct Readings {
  static constexpr std::string_view kKind = "mod.readings";
  std::map<std::string, Json> by_mod;
};

}  // namespace modrail
