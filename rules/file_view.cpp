#include "rules/file_view.hpp"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "modrail/base/text.hpp"
#include "platform/files.hpp"

namespace modrail::rules {
namespace {

namespace fs = std::filesystem;

// JSON holds only UTF-8, and two names must not become one.
std::string NameInFacts(const std::string& name) {
  return IsUtf8(name) ? name : "?" + absl::CEscape(name);
}

fs::path WithoutAnyLink(const fs::path& path) {
  const fs::path normal = path.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

PathFacts::Expansion Expand(const fs::path& directory, const Pattern& pattern,
                            Allowance& allowance) {
  PathFacts::Expansion expansion;
  expansion.is_whole = ForEachMatch(directory, pattern, allowance, [&](const std::string& match) {
    if (!IsUtf8(match)) return false;
    expansion.matches.push_back(match);
    return true;
  });
  return expansion;
}

}  // namespace

const FileView& FileView::Direct() {
  static const FileView view(Source::kFiles);
  return view;
}

FileView::FileView(const PathFacts& facts)
    : source_(Source::kFacts),
      worktrees_(facts.worktrees.value_or(Worktrees())),
      links_to_files_(facts.links_to_files.begin(), facts.links_to_files.end()) {
  for (const PathFacts::Link& link : facts.links) links_[link.path] = link.real;
  for (const PathFacts::Expansion& each : facts.expansions) expansions_[each.pattern] = each;
}

PathFacts FileView::Facts() const {
  PathFacts facts{.links_to_files = {links_to_files_.begin(), links_to_files_.end()}};
  for (const auto& [path, real] : links_) facts.links.push_back({path, real});
  for (const auto& [pattern, each] : expansions_) {
    if (!each.is_whole || !each.matches.empty())
      facts.expansions.push_back({pattern, each.matches, each.is_whole});
  }
  return facts;
}

fs::path FileView::Real(const fs::path& path) const {
  if (source_ == Source::kFacts) {
    const auto found = links_.empty() ? links_.end() : links_.find(NameInFacts(path));
    return found == links_.end() ? WithoutAnyLink(path) : fs::path(found->second);
  }
  fs::path real = RealPath(path);
  if (source_ == Source::kNotedFiles && real.native() != path.native() &&
      real != WithoutAnyLink(path))
    links_[NameInFacts(path)] = ValidUtf8(real);
  return real;
}

bool FileView::IsLinkToFile(const fs::path& path) const {
  if (source_ == Source::kFacts) return links_to_files_.contains(NameInFacts(path));
  std::error_code ignored;
  const bool is_one = fs::is_symlink(path, ignored) && !fs::is_directory(path, ignored);
  if (is_one && source_ == Source::kNotedFiles) links_to_files_.insert(NameInFacts(path));
  return is_one;
}

Worktrees FileView::WorktreesOf(const fs::path& root) const {
  return source_ == Source::kFacts ? worktrees_ : Worktrees::Of(root);
}

bool FileView::ForEachMatch(const fs::path& directory, const Pattern& pattern, Allowance& allowance,
                            const MatchVisitor& visit) const {
  if (source_ == Source::kFiles) return rules::ForEachMatch(directory, pattern, allowance, visit);
  const std::string name = NameInFacts(directory / pattern.shape);
  if (source_ == Source::kNotedFiles && !expansions_.contains(name))
    expansions_[name] = Expand(directory, pattern, allowance);
  const auto found = expansions_.find(name);
  return found == expansions_.end() ||
         (std::ranges::all_of(found->second.matches, visit) && found->second.is_whole);
}

}  // namespace modrail::rules
