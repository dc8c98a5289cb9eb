#pragma once

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// The bottom of session.send for a text of the model's. See SessionSend::is_from_model.
Task<Result<Json>> SendForModel(kernel::Scope scope, SessionSend event);

}  // namespace modrail::engine
