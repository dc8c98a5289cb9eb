#pragma once

// The patterns of .gitignore files.

#include <optional>
#include <span>
#include <vector>

#include "platform/files.hpp"
#include "platform/glob.hpp"

namespace modrail::environments {

struct IgnoreRule {
  Glob glob;
  std::string ending;       // Of every path that it matches, which spares most of them the glob.
  std::size_t base_length;  // Of its file's directory, with the final slash.
  bool negated;
  bool directories_only;
};

// The text of such a file, or nothing if it cannot be read. It blocks.
std::string ReadIgnoreFile(const std::filesystem::path& file, ForbiddenFiles forbidden);

// Adds the rules of `text`, which hold beneath `directory`.
void AddIgnoreRules(std::string_view text, const std::filesystem::path& directory,
                    std::vector<IgnoreRule>& rules);

// Whether the last rule that matches the absolute `path` ignores it; nothing if none matches.
std::optional<bool> IgnoreVerdict(std::span<const IgnoreRule> rules, std::string_view path,
                                  bool is_directory);

// The folders from the top of the repository that holds `root` down to `root`, both included. None
// if it is in no repository. It blocks.
std::vector<std::filesystem::path> FoldersFromRepositoryTop(const std::filesystem::path& root);

}  // namespace modrail::environments
