#pragma once

// The commands /model and /effort. What they choose holds from the next step on, also after a
// resume. Without an argument they tell what holds now.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

Task<CommandRun::Answer> RunModelCommand(kernel::Scope scope, std::string name);
Task<CommandRun::Answer> RunEffortCommand(kernel::Scope scope, std::string level);

}  // namespace modrail::engine
