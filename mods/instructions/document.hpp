#pragma once

// The text of one file of instructions.

#include <filesystem>
#include <string>
#include <vector>

#include "mods/instructions/instructions.hpp"

namespace modrail::mods::instructions {

inline constexpr std::size_t kFileBytesMax = 256 * 1024;
inline constexpr int kImportHopsMax = 4;

struct Document {
  std::string body;                // Without front matter and comments.
  std::vector<std::string> paths;  // If there are any, it waits for a file that they cover.
  std::vector<std::filesystem::path> imports;
};

// `folder` is the one that the file really lies in.
Result<Document> ParseDocument(const Setup& setup, const std::string& bytes,
                               const std::filesystem::path& folder);

}  // namespace modrail::mods::instructions
