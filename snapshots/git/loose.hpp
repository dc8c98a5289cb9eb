#pragma once

// Objects in files of their own. Each function blocks.

#include <filesystem>
#include <string>
#include <vector>

struct git_odb;

namespace modrail::snapshots {

std::filesystem::path LoosePath(const std::filesystem::path& store, const std::string& id);

// Whether the file exists and does not hold a whole zlib stream, as after a loss of power.
bool IsCutShort(const std::filesystem::path& file);

// libgit2 1.5 reads such an object for ever. This makes `database` fail on one in `stores`.
void GuardAgainstCutObjects(git_odb* database, std::vector<std::filesystem::path> stores);

}  // namespace modrail::snapshots
