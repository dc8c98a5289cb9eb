#pragma once

// The two long stations of the loop. Each ends with the record that moves the run's phase on.

#include "engine/src/leg.hpp"

namespace modrail::engine {

// Raises turn.step and gives the conversation its reply, or gives the error that stands instead.
Task<std::optional<ModelError>> AskModel(Leg& leg);

// Answers each call of the last reply that has no answer yet, then raises PostToolBatch.
Task<> RunBatch(Leg& leg);

}  // namespace modrail::engine
