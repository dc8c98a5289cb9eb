#pragma once

#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>

#include "modrail/base/result.hpp"
#include "mods/support/files.hpp"

namespace modrail::mods::workspace {

// Says whether to go on. `relative` is the path from the walk's root.
using FileVisitor =
    std::function<bool(const std::filesystem::path& path, const std::string& relative)>;

// Visits the files beneath `root` in order of name. It leaves out `.git` and what .gitignore files
// and .git/info/exclude ignore, from the repository's top down, and enters no linked directory.
// `root` itself is entered even if it is ignored, since it was asked for.
Result<void> WalkFiles(const std::filesystem::path& root, ForbiddenFiles forbidden,
                       const std::stop_token& stop, const FileVisitor& visit);

// `path` as the model should see it: from `cwd` if it lies beneath it.
std::string DisplayPath(const std::filesystem::path& path, const std::filesystem::path& cwd);

}  // namespace modrail::mods::workspace
