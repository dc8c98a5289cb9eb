#pragma once

// The long stations of the loop, and what the host shares with them.

#include "engine/src/leg.hpp"

namespace modrail::engine {

// Raises turn.step and gives the conversation its reply, or gives the error that stands instead.
Task<std::optional<ModelError>> AskModel(Leg& leg);

// The bottom of model.complete.
Task<ModelComplete::Answer> CompleteAside(kernel::Scope scope, const ModelComplete& event);

// The tools that the model is to be told of.
Task<std::vector<ToolDefinition>> OfferTools(kernel::Scope scope);

// Answers each call of the last reply that has no answer yet, then raises PostToolBatch.
Task<> RunBatch(Leg& leg);

}  // namespace modrail::engine
