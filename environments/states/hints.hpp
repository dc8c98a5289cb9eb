#pragma once

// The ids of files by the stamp of their status, kept between processes. They are only a cache, so
// no failure is reported. Each function blocks.

#include <cstdint>
#include <filesystem>
#include <string>
#include <unordered_map>

namespace modrail::environments {

using Hints = std::unordered_map<std::uint64_t, std::string>;

Hints LoadHints(const std::filesystem::path& file);
void SaveHints(const std::filesystem::path& file, const Hints& hints);

}  // namespace modrail::environments
