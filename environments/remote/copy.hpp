#pragma once

#include "environments/environment.hpp"

namespace modrail::environments {

// Writes the `entries` of the tree at `from_top` to the one at `to_top`.
Task<Result<void>> CopyEntries(const std::vector<TreeEntry>& entries, Environment& from,
                               std::string from_top, Environment& to, std::string to_top);

// Makes the folder `copy` of this machine like the tree that `listing` describes, durably. If a
// part of that is unreadable, it removes nothing.
Task<Result<void>> Mirror(const TreeListing& listing, Environment& from, std::string from_top,
                          std::filesystem::path copy);

// That of a folder of this machine.
Task<Result<std::string>> DigestOfFolder(std::filesystem::path folder);

// It changes with any work on the tree.
std::string DigestOfTree(const TreeListing& listing);

}  // namespace modrail::environments
