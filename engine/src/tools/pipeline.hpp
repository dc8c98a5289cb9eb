#pragma once

#include <optional>
#include <string>

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// Takes one call from validation to its one closing record, and gives how it ended. `scope` is
// about the call. Throws only a cancellation, after recording it.
Task<ToolOutcome> RunCall(kernel::Scope scope, ToolUse use, std::optional<std::string> requested_by,
                          std::string made_under = {},
                          std::optional<bool> by_mcp_call = std::nullopt);

// The same for a mod's call, whose id follows from the key of `scope`.
Task<ToolOutcome> RunExtensionCall(kernel::Scope scope, std::string tool, Json input,
                                   std::optional<bool> by_mcp_call = std::nullopt);

// For a call behind one that waits: finds out whether a person would be asked about it, and if so
// asks them now. It decides nothing else, since the calls ahead may yet change what its guards see.
Task<> LookAhead(kernel::Scope scope, ToolUse use);

// The id of the extension call at `key`.
std::string ExtensionCallId(const std::string& key);

// Answers a call that will not go on, with what is known of its tool.
void AnswerInterrupted(Leg& leg, const std::string& id, std::string_view cause);

}  // namespace modrail::engine
