#pragma once

// The time between two turns, in which a mod may change the whole conversation.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// No turn begins, or ends, while it lives.
struct Gap {
  std::shared_ptr<void> hold;
  std::int64_t tokens = 0;  // In the context when it began.
};

// What a caller outside the turn, such as a timer, does while a model's turn runs.
enum class IfTurnRuns { kWait, kFail };

// Waits until the host call at `scope` may have the conversation. `turn.complete` is between turns
// already. It fails for a handler that the turn or the opening waits for. `what` names the wish in
// the error. How it went is an effect, since it depends on timing.
Task<Result<Gap>> AwaitGap(kernel::Scope scope, std::string what, IfTurnRuns course);

}  // namespace modrail::engine
