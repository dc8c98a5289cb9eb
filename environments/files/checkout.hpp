#pragma once

// What is read of a user's repository, from its files alone. Each function blocks.

#include <filesystem>
#include <string>

namespace modrail::environments {

// Empty if it cannot be read.
std::string TextOfGitFile(const std::filesystem::path& file);

// Where a file such as "commondir" points. Empty if nowhere.
std::filesystem::path PointerIn(const std::filesystem::path& file, std::string_view prefix = "");

struct GitFolders {
  std::filesystem::path own;     // With HEAD and the index.
  std::filesystem::path common;  // With the branches. A linked work tree shares it.
};

// Those of the checkout at `top`, whose `.git` is a folder or names one.
GitFolders GitFoldersOf(const std::filesystem::path& top);

// The commit that is checked out at `top`; empty if there is none, or it cannot be told.
std::string HeadCommit(const std::filesystem::path& top);

}  // namespace modrail::environments
