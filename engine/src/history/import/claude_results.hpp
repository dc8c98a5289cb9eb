#pragma once

#include "engine/src/history/import/transcript.hpp"

namespace modrail::engine {

// What the `tool_result` block of one of Claude Code's lines tells of its call.
CallResult ClaudeResult(const Json& line, const Json& block);

}  // namespace modrail::engine
