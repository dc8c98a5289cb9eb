#pragma once

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// The command /context, which tells by estimate what fills the model's context.
Task<CommandRun::Answer> RunContextCommand(kernel::Scope scope);

}  // namespace modrail::engine
