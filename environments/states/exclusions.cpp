#include "environments/states/exclusions.hpp"

#include <algorithm>

#include "environments/files/checkout.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {

namespace fs = std::filesystem;

Exclusions::Exclusions(fs::path top, const std::vector<std::string>& hidden,
                       const std::vector<rules::Rule>& denied, std::vector<std::string> tracked,
                       std::string ignored_everywhere)
    : top_(std::move(top)),
      worktrees_(rules::Worktrees::Of(top_)),
      tracked_(std::move(tracked)),
      ignored_everywhere_(std::move(ignored_everywhere)) {
  for (const std::string& each : hidden) {
    if (struct stat status{}; stat(each.c_str(), &status) == 0)
      hidden_files_.emplace(status.st_dev, status.st_ino);
    if (const fs::path real = RealPath(each); IsWithin(real, top_)) hidden_.push_back(real);
  }
  for (const rules::Rule& rule : denied) {
    if (rule.tool() == "Read" && rule.is_path()) denied_.emplace_back(rule, rule.Tops(top_));
  }
  std::ranges::sort(tracked_);
}

IgnoreScope Exclusions::AroundTop() {
  worktrees_ = rules::Worktrees::Of(top_);
  const std::vector<fs::path> folders = FoldersFromRepositoryTop(top_);
  if (folders.empty()) return {};
  IgnoreScope scope = OfRepository(folders[0]);
  auto all = std::make_shared<std::vector<IgnoreRule>>(*scope.rules);
  for (std::size_t depth = 0; depth + 1 < folders.size(); ++depth) {
    const IgnoreScope own = With(scope, folders[depth], folders[depth] / ".gitignore");
    all->insert(all->end(), own.rules->begin(), own.rules->end());
    scope = {nullptr, all, own.digest};
    // A project that lies in an ignored folder is no part of that repository.
    if (Ignores(scope, folders[depth + 1].native(), /*is_folder=*/true)) return {};
  }
  return scope;
}

IgnoreScope Exclusions::With(const IgnoreScope& outer, const fs::path& folder, const fs::path& file,
                             const std::string& earlier_rules) {
  const std::string text = ReadIgnoreFile(file, hidden_);
  Parsed& parsed = parsed_[Concat(folder.native(), "//", file.native())];
  if (const std::uint64_t digest = QuickDigest({text}); !parsed.rules || digest != parsed.digest) {
    auto rules = std::make_shared<std::vector<IgnoreRule>>();
    AddIgnoreRules(earlier_rules, folder, *rules);
    AddIgnoreRules(text, folder, *rules);
    parsed = {digest, std::move(rules)};
  }
  return {&outer, parsed.rules,
          QuickDigest({Concat(outer.digest, " ", parsed.digest), folder.native()}),
          outer.is_ignored};
}

IgnoreScope Exclusions::OfRepository(const fs::path& folder) {
  IgnoreScope scope =
      With({}, folder, GitFoldersOf(folder).common / "info/exclude", ignored_everywhere_);
  scope.outer = nullptr;
  return scope;
}

bool Exclusions::Denies(const std::string& path, const struct stat& status) const {
  if (hidden_.empty() && denied_.empty())
    return hidden_files_.contains({status.st_dev, status.st_ino});
  const fs::path named = path;
  const auto is_hidden = [this](const fs::path& file) {
    return std::ranges::any_of(
        hidden_, [&](const fs::path& each) { return each.native() == file.native(); });
  };
  return hidden_files_.contains({status.st_dev, status.st_ino}) || is_hidden(named) ||
         (!hidden_.empty() && std::ranges::any_of(worktrees_.OriginalsOf(named), is_hidden)) ||
         std::ranges::any_of(denied_, [&](const auto& each) {
           return each.first.MatchesPath(named, each.second, worktrees_);
         });
}

bool Exclusions::Ignores(const IgnoreScope& scope, std::string_view path, bool is_folder) {
  if (scope.is_ignored) return true;
  for (const IgnoreScope* each = &scope; each != nullptr; each = each->outer) {
    if (!each->rules) continue;
    if (const auto verdict = IgnoreVerdict(*each->rules, path, is_folder)) return *verdict;
  }
  return false;
}

bool Exclusions::IsTracked(std::string_view path, bool is_folder) const {
  const std::string sought = Concat(path.substr((top_ / "").native().size()), is_folder ? "/" : "");
  const auto found = std::ranges::lower_bound(tracked_, sought);
  return found != tracked_.end() && (is_folder ? found->starts_with(sought) : *found == sought);
}

}  // namespace modrail::environments
