#pragma once

// The results of MCP tools, which hooks and script mods need to know too.

#include "modrail/mod.hpp"

namespace modrail::mods {

// The reason for asking about a tool that its server marks so. Only a person's yes answers it.
inline constexpr const char* kNeedsPerson = "its server wants a person to approve each call";

// Puts `text` first, in the place of all texts. Images stay.
void ReplaceText(ToolResult& result, std::string text);
// The result of tools/call, as the model and hooks get it.
ToolResult ResultOfMcpCall(const Json& answer);

}  // namespace modrail::mods
