#pragma once

// What a line that is typed at the prompt means, and the commands that are the program's own.

#include <optional>
#include <string>
#include <vector>

#include "cli/terminal/loop_access.hpp"

namespace modrail::cli {

// The command that `line` has the form of, whether or not there is one. `exit` and `quit` alone are
// "exit", and a path is no command.
std::optional<SlashCall> SlashCallIn(const std::string& line);

// All that can be typed: the program's, and then those of the mods and of markdown files.
std::vector<CommandDefinition> ListSlashCommands(const Conversation& conversation);

// Carries out one of the program's commands. It gives false for one that is the session's to run as
// a prompt, and fails for one that nobody knows. Unless it `is_typed`, a mod has asked for it.
Task<Result<bool>> PerformSlashCommand(LoopAccess& loop, SlashCall call, bool is_typed);

}  // namespace modrail::cli
