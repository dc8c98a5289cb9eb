#include "environments/files/ignore_rules.hpp"

#include <algorithm>

#include "environments/files/text_edit.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

constexpr std::size_t kIgnoreFileBytesMax = 4 * 1024 * 1024;

std::optional<IgnoreRule> ParseRule(std::string_view line, std::size_t base_length) {
  while (line.ends_with(' ') && !line.ends_with("\\ ")) line.remove_suffix(1);
  if (line.empty() || line.starts_with('#')) return std::nullopt;
  const bool negated = line.starts_with('!');
  if (negated) line.remove_prefix(1);
  const bool directories_only = line.ends_with('/');
  if (directories_only) line.remove_suffix(1);
  const bool anchored = line.find('/') != std::string_view::npos;
  if (line.starts_with('/')) line.remove_prefix(1);
  auto glob = Glob::Compile(Concat(anchored ? "" : "**/", line), Glob::Braces::kLiteral);
  if (!glob) return std::nullopt;  // As in git, a pattern that is not valid matches nothing.
  return IgnoreRule{std::move(glob).value(),
                    std::string(line.substr(line.find_last_of("*?[]\\/") + 1)), base_length,
                    negated, directories_only};
}

}  // namespace

std::string ReadIgnoreFile(const std::filesystem::path& file, ForbiddenFiles forbidden) {
  auto text = ReadFile(file, kIgnoreFileBytesMax, forbidden);
  return text ? std::move(text).value() : "";
}

void AddIgnoreRules(std::string_view text, const std::filesystem::path& directory,
                    std::vector<IgnoreRule>& rules) {
  for (const std::string_view line : SplitLines(WithoutBom(text))) {
    if (auto rule = ParseRule(line, (directory / "").native().size()))
      rules.push_back(std::move(*rule));
  }
}

std::optional<bool> IgnoreVerdict(std::span<const IgnoreRule> rules, std::string_view path,
                                  bool is_directory) {
  const auto found = std::find_if(rules.rbegin(), rules.rend(), [&](const IgnoreRule& rule) {
    return (is_directory || !rule.directories_only) && path.ends_with(rule.ending) &&
           rule.glob.Matches(path.substr(rule.base_length));
  });
  return found == rules.rend() ? std::nullopt : std::optional(!found->negated);
}

std::vector<std::filesystem::path> FoldersFromRepositoryTop(const std::filesystem::path& root) {
  std::vector<std::filesystem::path> folders{root};
  for (std::error_code ignored; !std::filesystem::exists(folders[0] / ".git", ignored);) {
    if (!folders[0].has_relative_path()) return {};
    folders.insert(folders.begin(), folders[0].parent_path());
  }
  return folders;
}

}  // namespace modrail::environments
