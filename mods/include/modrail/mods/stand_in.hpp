#pragma once

#include <string>

namespace modrail::mods {

// A folder that the hooks and the host calls of a backtest are shown in the place of the project.
// While `copy` is empty there is none.
struct StandIn {
  std::string project;
  std::string copy;
};

}  // namespace modrail::mods
