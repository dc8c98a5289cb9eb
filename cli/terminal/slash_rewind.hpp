#pragma once

#include <string>

#include "cli/terminal/loop_access.hpp"

namespace modrail::cli {

// `/rewind`. It asks for what `text` leaves open. The files go back by `modrail rewind`, and the
// conversation by a fork, so the session that is left loses nothing.
Task<Result<void>> RewindInLoop(LoopAccess& loop, std::string text);

}  // namespace modrail::cli
