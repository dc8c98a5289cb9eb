#pragma once

#include <memory>
#include <vector>

#include "mods/mcp/pool.hpp"

namespace modrail::mods::mcp {

// If the text of `answer` is "/mcp__SERVER__PROMPT ARGUMENTS", adds that prompt to its context, or
// drops it with the reason. A server's words stay out of the text, where a slash command or an
// @file in them would count as the user's. Each connection has its listing at the same index.
Task<PromptSubmit::Answer> WithServersPrompt(
    Host& host, const std::vector<std::shared_ptr<Connection>>& connections,
    const std::vector<Listing>& lists, PromptSubmit::Answer answer);

// The servers' prompts, as slash commands.
std::vector<CommandDefinition> CommandsOfPrompts(
    const std::vector<std::shared_ptr<Connection>>& connections, const std::vector<Listing>& lists);

}  // namespace modrail::mods::mcp
