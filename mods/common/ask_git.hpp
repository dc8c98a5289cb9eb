#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "modrail/base/async.hpp"

namespace modrail::mods {

// What git prints in `folder`, without the last line's end. Empty if it fails.
Task<std::string> AskGit(std::filesystem::path folder, std::vector<std::string> words);

// The URL of the remote `origin`, without a user and a password. Empty if there is none.
Task<std::string> OriginOfRepository(std::filesystem::path folder);

}  // namespace modrail::mods
