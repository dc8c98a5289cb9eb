#pragma once

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// The bottom of session.send, but for a mod's text to its own session.
Task<Result<Json>> SendToAnother(kernel::Scope scope, SessionSend event);

}  // namespace modrail::engine
