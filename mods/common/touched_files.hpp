#pragma once

// The files that an agent has worked on, for what waits until it comes to a part of the project.

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "modrail/mod.hpp"

namespace modrail::mods {

// Those within the workspace that the batch's calls of Read, Write and Edit name, from its root.
std::set<std::filesystem::path> TouchedFiles(const Host& host, const PostToolBatch& batch);

// The folders on the way to these files that `known` lacks, the outermost first. It gains them.
std::vector<std::filesystem::path> NewFolders(const std::set<std::filesystem::path>& files,
                                              std::set<std::filesystem::path>& known);

// Whether a pattern covers one of the files, as it would in a .gitignore. The files lie beneath
// `root`, and the patterns are measured from `base`.
bool CoversAny(const std::vector<std::string>& patterns, const std::filesystem::path& base,
               const std::set<std::filesystem::path>& files, const std::filesystem::path& root);

}  // namespace modrail::mods
