#pragma once

#include <filesystem>
#include <vector>

#include "cli/terminal/editor.hpp"
#include "modrail/events/host_events.hpp"

namespace modrail::cli {

// What Tab does. It completes a /command at the start, or an @file from `cwd`, as far as that is
// certain, and lists the choices if it can add nothing. Anywhere else it is a tab.
void Complete(Editor& editor, const std::vector<CommandDefinition>& commands,
              const std::filesystem::path& cwd);

// A line for each, safe to print.
std::string CommandsInWords(const std::vector<CommandDefinition>& commands);

}  // namespace modrail::cli
