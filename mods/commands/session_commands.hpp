#pragma once

// The commands that show or change the session itself: /config, /context, /effort, /init, /model,
// /recap, /status and /usage.

#include "modrail/mod.hpp"

namespace modrail::mods::commands {

// An answer that the model does not read.
CommandRun::Answer ForTheUser(std::string text, std::optional<int> exit_code = {});

// Whether a principal has sent it. It is the operator who pays for the model.
bool IsFromAfar(const Host& host, const CommandRun& event);
// The answer to a principal whose text would reach the guards as a mod's prompt.
CommandRun::Answer NoPromptFromAfar(const CommandRun& event);

void RegisterSessionCommands(Registrar& on);

}  // namespace modrail::mods::commands
