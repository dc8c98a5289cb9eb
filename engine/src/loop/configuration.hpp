#pragma once

// What the model is told besides the conversation: the system prompt, the tools, and the blocks of
// context.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// Works the first two out as the leg opens, and records them if they have changed.
Task<> Configure(Leg& leg, const kernel::Scope& scope, const std::vector<std::string>& mods);

// Whether Reconfigure has work to do before the next step.
bool NeedsConfiguring(const Leg& leg);
Task<> Reconfigure(Leg& leg);

// Puts the blocks of prompt.context before the texts of `context`. Call it when a conversation
// begins, and when it has been compacted.
Task<> AddContextBlocks(kernel::Scope scope, std::vector<std::string>& context);

// The value of prompt.measure.
PromptSizes MeasurePrompt(const SessionConfigured& configured);

// The bottom of prompt.render.
Task<Result<Json>> RenderPrompt(kernel::Scope scope, PromptRender request);

}  // namespace modrail::engine
