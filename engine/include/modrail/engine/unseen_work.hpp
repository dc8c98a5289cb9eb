#pragma once

#include <functional>
#include <vector>

#include "modrail/base/async.hpp"

namespace modrail {

// Work that goes on outside any handler, such as what a script has not awaited. A replay cannot see
// it, and calls each of these before it takes a silence to mean that nothing more will come. Take
// it from SessionInfo::Shared, on the runner's executor.
struct UnseenWork {
  // Each ends once its mod has done all that it can do without the engine.
  std::vector<std::function<Task<>()>> waits;
};

}  // namespace modrail
