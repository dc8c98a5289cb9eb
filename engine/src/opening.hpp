#pragma once

#include <memory>
#include <string>

#include "engine/src/leg.hpp"

namespace modrail::engine {

// Opens a session. If it fails, or is cancelled, no hold is left.
Task<Result<std::shared_ptr<Leg>>> OpenLeg(std::shared_ptr<const RunnerOptions> runner,
                                           SessionOptions options,
                                           std::optional<Descent> descent = {});

// Closing again only waits for the first. A cancellation cuts SessionEnd short, and is not thrown
// on.
Task<Result<void>> CloseLeg(std::shared_ptr<Leg> leg, std::string reason);

}  // namespace modrail::engine
