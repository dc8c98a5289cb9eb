#pragma once

// What the model and the mods are told of a command that has ended.

#include <filesystem>
#include <set>

#include "environments/protocol.hpp"
#include "modrail/mod.hpp"

namespace modrail::mods::workspace {

ToolResult ResultOfCommand(const environments::RunShell& request,
                           const environments::ShellResult& process);

// The files in which mods find the output that was cut for the model. They go when this does.
class LongOutputs {
 public:
  // With an empty folder it keeps none.
  explicit LongOutputs(std::filesystem::path folder) : folder_(std::move(folder)) {}
  LongOutputs(const LongOutputs&) = delete;
  LongOutputs& operator=(const LongOutputs&) = delete;
  ~LongOutputs();

  // Names the file in `record`, unless it cannot be written. `output` must be masked.
  Task<> Keep(std::string output, Json& record);

 private:
  std::filesystem::path folder_;
  std::set<std::filesystem::path> files_;
};

}  // namespace modrail::mods::workspace
