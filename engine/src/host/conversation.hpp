#pragma once

// The bottoms of the host events that act on turns and on the conversation.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

Task<Result<Json>> CompactForMod(kernel::Scope scope, CompactionRun event);
Task<Result<Json>> AddNote(kernel::Scope scope, SessionNote event);
Task<Result<Json>> SendToItself(kernel::Scope scope, SessionSend event);
Task<Result<Json>> AbortTurn(kernel::Scope scope, TurnAbort event);
Task<Result<Json>> ReadMessages(kernel::Scope scope, SessionMessages event);

}  // namespace modrail::engine
