#pragma once

// A script's prompt, from its call to its entry. See Host::SubmitPrompt.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// Whether the prompts that `mod` queues at `scope` go from a subagent to the session at the top.
bool PromptsTheTop(const kernel::Scope& scope, const std::string& mod);

// `raise` raises prompt.queue at `scope`. The wait for the entry outlasts a cancelled run, as the
// prompt does.
Task<Result<PromptSubmit::Answer>> SubmitForMod(
    kernel::Scope scope, PromptQueue prompt, bool is_detached,
    std::function<Task<Result<std::any>>(PromptQueue)> raise);

}  // namespace modrail::engine
