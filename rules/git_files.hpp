#pragma once

// Asks git for the names of the files that a command would print.

#include <filesystem>
#include <string>
#include <vector>

#include "modrail/base/result.hpp"
#include "modrail/base/task.hpp"
#include "rules/git_call.hpp"

namespace modrail::rules {

// The real path of the nearest folder at or above `directory` that has a `.git`, or else an empty
// one. It blocks.
std::filesystem::path RepositoryTop(const std::filesystem::path& directory);

// The names are measured from `top`, and may be more than the call prints, but never fewer. With
// `may_change_first`, other commands may stage, commit or check out files before it runs.
Task<Result<std::vector<std::string>>> FilesPrintedBy(GitCall call, std::filesystem::path directory,
                                                      std::filesystem::path top,
                                                      bool may_change_first);

}  // namespace modrail::rules
