#pragma once

// The events that tell mods how a run is getting on. Each costs nothing without a handler.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

inline bool WatchesAppends(const Leg& leg) { return leg.HasHandlers(SessionAppend::kName); }

// Each raises session.append, and makes the edits that come back.
Task<> AppendBlocks(kernel::Scope scope, std::string door, Role role, std::vector<Block>& content);
Task<> AppendText(kernel::Scope scope, std::string door, std::string& text);
Task<> AppendContext(kernel::Scope scope, std::vector<std::string>& context);
Task<> AppendOutcome(kernel::Scope scope, std::string tool_use_id, ToolOutcome& outcome);

Gauges GaugesOf(const Leg& leg);

// The id of what session.append is raised for at `scope`.
std::string UuidOf(const kernel::Scope& scope);

}  // namespace modrail::engine
