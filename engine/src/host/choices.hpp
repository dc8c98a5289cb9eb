#pragma once

// Changing the model or the effort of a session that is open.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// See Host::ChooseModel and Host::ChooseEffort.
Task<Result<void>> ChooseModel(kernel::Scope scope, std::string name);
Task<Result<void>> ChooseEffort(kernel::Scope scope, std::string level);

}  // namespace modrail::engine
