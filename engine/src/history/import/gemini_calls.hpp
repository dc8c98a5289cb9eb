#pragma once

// An entry of Gemini CLI's `toolCalls` under modrail's names, and what became of it. The ids are
// left to the caller.

#include "engine/src/history/import/transcript.hpp"

namespace modrail::engine {

// Paths are made absolute, unless `root` is empty.
ToolUse GeminiCall(const Json& call, const std::string& root);
// Where it acts.
std::string GeminiCallFolder(const Json& call, const std::string& root);
// Nothing while it has not ended.
std::optional<CallResult> GeminiResult(const Json& call);

}  // namespace modrail::engine
