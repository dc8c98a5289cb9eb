#pragma once

// A mod's own tests, written for 'claude-code/testing'. See docs/testing-mods.md.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "modrail/mods/mod_file.hpp"

namespace modrail::mods {

// It has passed if it has no problems and was not skipped.
struct TestOutcome {
  std::string name;  // Empty if it is about the whole file.
  std::vector<std::string> problems;
  std::optional<std::string> skipped;  // Why it says nothing under modrail.
};

// Runs the tests of `file`, which is absolute, on `mods`, in a process of their own. It gives at
// least one outcome, and fails only if that process cannot be started.
Task<Result<std::vector<TestOutcome>>> RunTestFile(std::filesystem::path file,
                                                   std::vector<ModFile> mods,
                                                   std::filesystem::path cache);

}  // namespace modrail::mods
