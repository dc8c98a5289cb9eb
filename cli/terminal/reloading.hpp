#pragma once

// Mods are loaded again by closing the session and opening it, so the log replays as after a
// resume. Each is tried first: if one does not load, the session goes on as it was.

#include "cli/terminal/loop_access.hpp"

namespace modrail::cli {

// For the mods that were saved, if any.
Task<Result<void>> ReloadSavedMods(LoopAccess& loop);

// It reads the settings and the plugins again too.
Task<Result<void>> ReloadPlugins(LoopAccess& loop, std::string text);

}  // namespace modrail::cli
