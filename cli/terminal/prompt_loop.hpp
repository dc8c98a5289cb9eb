#pragma once

#include "cli/terminal/conversation.hpp"

namespace modrail::cli {

// Takes one prompt or command after another from the terminal, until the person leaves, a signal
// ends the program, or a run is suspended for someone else to take up. It gives the exit status.
// The session must be open, and closing the last one is left to the caller.
Task<Result<int>> RunPromptLoop(Conversation& conversation);

}  // namespace modrail::cli
