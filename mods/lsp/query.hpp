#pragma once

#include "mods/lsp/client.hpp"

namespace modrail::mods::lsp {

// The tool LSP, without its `run`. Its input and its structured result have Claude Code's names.
Tool LspTool();

// Puts one call of it to a server that has been started.
Task<Result<ToolResult>> AnswerQuery(Host& host, LanguageClient& client,
                                     const rules::Policy& policy, const Json& input,
                                     Document document);

}  // namespace modrail::mods::lsp
