#pragma once

// What a script mod asks of the host, as far as its text says. Nothing is run.

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "modrail/base/result.hpp"

namespace modrail::mods::remote {

struct Use {
  enum class Kind { kCall, kComputedCall, kEvent, kMatchedTools, kCalledTool, kSetVariable };
  std::filesystem::path file;
  std::size_t line = 0;
  Kind kind = Kind::kCall;
  std::vector<std::string> names;  // One, but for the tools that a matcher lists together.
  auto operator<=>(const Use&) const = default;
};

// Those of the mod at `file` and of the files of its own that it imports, by file and line. The
// host is followed through parameters, variables and members. It blocks, and fails if the files
// cannot be read or are too large.
Result<std::vector<Use>> FindUses(const std::filesystem::path& file);

// The words with which the same files could name a noun or a method that they add: all but those
// that only read a member. It blocks and fails in the same way.
Result<std::set<std::string>> FindOwnWords(const std::filesystem::path& file);

}  // namespace modrail::mods::remote
