#pragma once

// What the user's own git knows of which files count. Each function blocks, and only reads.

#include <filesystem>
#include <string>
#include <vector>

namespace modrail::snapshots {

// The paths in the index of the checkout at `top`; none if that cannot be read.
std::vector<std::string> TrackedPaths(const std::filesystem::path& top);

// The ignore file that holds in all the user's repositories. It need not exist.
std::filesystem::path UsersIgnoreFile();

}  // namespace modrail::snapshots
