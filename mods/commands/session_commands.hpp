#pragma once

// The commands that show or change the session itself: /config, /context, /effort, /init, /model,
// /recap, /status and /usage.

#include "modrail/mod.hpp"

namespace modrail::mods::commands {

// An answer that the model does not read.
CommandRun::Answer ForTheUser(std::string text, std::optional<int> exit_code = {});

void RegisterSessionCommands(Registrar& on);

}  // namespace modrail::mods::commands
