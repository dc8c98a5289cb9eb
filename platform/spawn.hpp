#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "modrail/base/result.hpp"
#include "platform/process_marks.hpp"

namespace modrail {

struct Command {
  std::vector<std::string> arguments;  // The first is looked up on this process's PATH.
  std::filesystem::path directory;
  // Set on top of this process's own, from which OTEL_* and `not_inherited` are left out.
  std::map<std::string, std::string> environment;
  std::set<std::string> not_inherited;
  bool inherits_environment = true;
  std::optional<std::uint64_t> data_bytes_max;  // For each of its processes.
  // Whether what it starts is left alive, as a container's monitor or a shared connection must be.
  bool is_spared = false;
};

// All that `command` would find in its environment.
std::map<std::string, std::string> VariablesOf(const Command& command);

// Starts a child in a session and process group of its own, with no signal blocked or ignored.
// `descriptors[i]` becomes its descriptor i, where -1 stands for /dev/null, and it has no others. A
// file without a #! line is taken for a shell script. See Process, which also looks after it.
Result<pid_t> SpawnChild(const Command& command, const std::vector<int>& descriptors,
                         ProcessMark mark);

}  // namespace modrail
