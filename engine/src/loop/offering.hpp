#pragma once

// Which tools a model is told of, and in what words.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// Whether OfferTools might give something else than the last time.
bool AreToolsStale(const Leg& leg);

// Puts the session's tools through tool.list, tool.offer and tool.describe.
Task<std::vector<ToolDefinition>> OfferTools(kernel::Scope scope);

}  // namespace modrail::engine
