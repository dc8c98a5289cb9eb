#pragma once

#include <filesystem>
#include <functional>

#include "rules/policy.hpp"

namespace modrail::rules {

// Whether a search must leave out a file or a folder that it has come upon. It must be asked of
// a folder before what is in it. It may block.
using Screen = std::function<bool(const std::filesystem::path& path)>;

// Keeps from one search of `root`, which has been permitted, what `Read` could not read unasked.
Screen ScreenOf(Policy policy, const std::filesystem::path& cwd, const std::filesystem::path& root);

}  // namespace modrail::rules
