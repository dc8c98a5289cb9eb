#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace modrail::cli {

// Carries out the command that `words` would be after "modrail", on a log that is open already and
// with the configuration of `outer`. It reports its own errors, and gives the exit status. It is in
// command_line.cpp.
Task<int> PerformInnerCommand(const Arguments& outer, std::shared_ptr<EventStore> log,
                              std::vector<std::string> words);

}  // namespace modrail::cli
