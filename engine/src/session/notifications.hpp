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
// What a request would cost that has to cache the whole conversation anew, if `model` has a price.
std::optional<double> CostOfCaching(const Leg& leg, const std::string& model);
// Raises session.measure and MessageDisplay for a reply that the conversation is about to take.
// Gives the text that the user gets in the place of its own, if any.
Task<std::optional<std::string>> TellOfReply(kernel::Scope scope, const Reply& reply);

// Raises session.state, unless the session is a subagent's.
Task<> TellOfActivity(kernel::Scope scope, SessionActivity activity);

// The id of what session.append is raised for at `scope`.
std::string UuidOf(const kernel::Scope& scope);

}  // namespace modrail::engine
