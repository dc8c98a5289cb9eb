#pragma once

#include <filesystem>

#include "modrail/mod.hpp"

namespace modrail::mods::outer_world {

// Asks git. Without git, every folder is outside a repository.
Task<Result<Repository>> FindRepository(std::filesystem::path folder);

}  // namespace modrail::mods::outer_world
