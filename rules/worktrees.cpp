#include "rules/worktrees.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <climits>
#include <functional>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "platform/files.hpp"
#include "rules/git_files.hpp"

namespace modrail::rules {
namespace {

namespace fs = std::filesystem;

// Some file systems ignore case.
const RE2& StepIntoWorktree() {
  static const RE2 step(R"((?i)/\.claude/worktrees/[^/]+)", RE2::Latin1);
  return step;
}

// The limit also keeps a link to the log from being opened.
fs::path TargetOfGitFile(const fs::path& file, std::string_view prefix = "") {
  const auto text = ReadFile(file, PATH_MAX - 1, {});
  if (!text || text.value().empty() || !text.value().starts_with(prefix)) return {};
  std::string target = text.value().substr(prefix.size());
  absl::StripTrailingAsciiWhitespace(&target);
  return RealPath(file.parent_path() / target);
}

std::vector<fs::path> PlainFoldersIn(const fs::path& folder) {
  std::vector<fs::path> folders;
  std::error_code ignored;
  for (fs::directory_iterator each(folder, ignored); each != fs::directory_iterator();
       each.increment(ignored)) {
    if (!each->is_symlink(ignored) && each->is_directory(ignored)) folders.push_back(each->path());
  }
  return folders;
}

void AddLinkedWorktrees(const fs::path& top, std::set<std::string>& copies) {
  fs::path git = TargetOfGitFile(top / ".git", "gitdir: ");
  if (git.empty()) git = top / ".git";
  if (fs::path common = TargetOfGitFile(git / "commondir"); !common.empty())
    git = std::move(common);
  std::error_code ignored;
  for (const fs::path& each : PlainFoldersIn(git / "worktrees")) {
    const fs::path entry = TargetOfGitFile(each / "gitdir");
    if (entry.filename() == ".git" && fs::exists(entry, ignored))
      copies.insert(entry.parent_path());
  }
}

bool CopyHolds(const std::string& copy, const fs::path& path) {
  const std::string& text = path.native();
  return absl::StartsWithIgnoreCase(text, copy) &&
         (text.size() == copy.size() || text[copy.size()] == '/');
}

// `path` lies within `from`.
fs::path Transplanted(const fs::path& path, const std::string& from, const std::string& to) {
  return to + path.native().substr(from.size());
}

}  // namespace

std::vector<fs::path> WorktreesWithin(const fs::path& root) {
  std::vector<fs::path> folders = PlainFoldersIn(root / kWorktreesFolder);
  for (fs::path& each : folders) each = RealPath(each);
  return folders;
}

Worktrees Worktrees::Of(const fs::path& root) {
  Worktrees found;
  if (!root.is_absolute()) return found;
  std::vector<fs::path> projects{RealPath(root)};
  if (re2::StringPiece step; StepIntoWorktree().Match(
          projects[0].native(), 0, projects[0].native().size(), RE2::UNANCHORED, &step, 1))
    projects.emplace_back(std::string(projects[0].c_str(), step.data()));
  for (const fs::path& project : projects) {
    const fs::path top = RepositoryTop(project);
    if (!top.empty()) AddLinkedWorktrees(top, found.copies);
    const fs::path& original = top.empty() ? project : top;
    if (original.has_relative_path()) found.originals.insert(original);
    for (const fs::path& each : WorktreesWithin(project)) found.copies.insert(each);
  }
  return found;
}

std::optional<Worktrees> Worktrees::Around(const std::vector<fs::path>& paths) const {
  Worktrees part;
  for (const std::string& copy : copies) {
    if (std::ranges::any_of(paths, std::bind_front(CopyHolds, std::cref(copy))))
      part.copies.insert(ValidUtf8(copy));
  }
  if (part.copies.empty()) return std::nullopt;
  for (const std::string& original : originals) part.originals.insert(ValidUtf8(original));
  return part;
}

std::vector<fs::path> Worktrees::OriginalsOf(const fs::path& path) const {
  std::vector<fs::path> found;
  // From the innermost outwards, since the project itself may be a worktree.
  static const RE2 innermost(R"((?is)(.*)/\.claude/worktrees/[^/]+(.*))", RE2::Latin1);
  std::string above;
  std::string beneath;
  for (const fs::path* last = &path; last->native().find("/.") != std::string::npos &&
                                     RE2::PartialMatch(last->native(), StepIntoWorktree()) &&
                                     RE2::FullMatch(last->native(), innermost, &above, &beneath);
       last = &found.back())
    found.emplace_back(above + beneath);
  for (const std::string& copy : copies) {
    if (!CopyHolds(copy, path)) continue;
    for (const std::string& original : originals) {
      if (!IsWithin(original, copy)) found.push_back(Transplanted(path, copy, original));
    }
  }
  return found;
}

std::vector<fs::path> Worktrees::CopiesOf(const fs::path& path) const {
  std::vector<fs::path> found;
  for (const std::string& original : originals) {
    if (!IsWithin(path, original)) continue;
    for (const std::string& copy : copies) {
      if (!IsWithin(original, copy)) found.push_back(Transplanted(path, original, copy));
    }
  }
  return found;
}

}  // namespace modrail::rules
