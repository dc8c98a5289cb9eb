#pragma once

// Whether a command would do, in other words, what was refused.

#include <filesystem>
#include <set>
#include <span>
#include <string>

#include "rules/footprint.hpp"

namespace modrail {

// What is left of a command without the order and the spelling of its flags and paths.
class CommandGist {
 public:
  // `words` is not empty. Its paths are measured from `root`.
  CommandGist(shell::Words words, const std::filesystem::path& root);

  // Whether it is the same command, perhaps with more flags.
  bool Includes(const CommandGist& other) const;

 private:
  std::string program_;
  std::set<std::string> flags_;
  std::set<std::string> operands_;  // With the subcommand and the values of flags.
};

// Whether a command that was surveyed in `root` may reach the path of one of the `refused`.
bool ReachesRefusedPath(const rules::Footprint& command, std::span<const rules::Access> refused,
                        const std::filesystem::path& root);

}  // namespace modrail
