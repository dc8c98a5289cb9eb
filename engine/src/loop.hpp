#pragma once

#include <optional>
#include <string>

#include "engine/src/leg.hpp"

namespace modrail::engine {

// Starts a run with `prompt`, or without one takes up the latest, and works it to an end. A
// cancellation ends the run, and is not thrown on.
Task<Result<RunResult>> RunLeg(std::shared_ptr<Leg> leg, std::optional<std::string> prompt);

}  // namespace modrail::engine
