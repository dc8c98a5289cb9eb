#include "mods/workspace/walk.hpp"

#include <algorithm>
#include <vector>

#include "modrail/base/text.hpp"
#include "mods/support/glob.hpp"
#include "mods/workspace/text_edit.hpp"

namespace modrail::mods::workspace {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kIgnoreFileBytesMax = 4 * 1024 * 1024;

struct IgnoreRule {
  Glob glob;
  std::size_t base_length;  // Of its file's directory, with the final slash.
  bool negated;
  bool directories_only;
};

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
  return IgnoreRule{std::move(glob).value(), base_length, negated, directories_only};
}

class Walker {
 public:
  Walker(const fs::path& root, ForbiddenFiles forbidden, std::stop_token stop,
         const FileVisitor& visit)
      : root_length_((root / "").native().size()),
        forbidden_(forbidden),
        stop_(std::move(stop)),
        visit_(visit) {
    std::vector<fs::path> above;
    std::error_code ignored;
    fs::path top = root;
    while (!fs::exists(top / ".git", ignored)) {
      if (!top.has_relative_path()) return;  // Outside a repository, only rules beneath count.
      above.push_back(top = top.parent_path());
    }
    LoadRules(top, ".git/info/exclude");
    std::for_each(above.rbegin(), above.rend(),
                  [&](const fs::path& each) { LoadRules(each, ".gitignore"); });
  }

  // Says whether to go on. A directory that cannot be read is passed over.
  bool Walk(const fs::path& directory) {
    const std::size_t inherited = rules_.size();
    LoadRules(directory, ".gitignore");
    std::error_code ignored;
    std::vector<fs::directory_entry> entries;
    for (fs::directory_iterator each(directory, ignored); each != fs::directory_iterator();
         each.increment(ignored)) {
      entries.push_back(*each);
    }
    std::sort(entries.begin(), entries.end());
    const bool go_on =
        std::ranges::all_of(entries, [this](const auto& entry) { return Take(entry); });
    rules_.erase(rules_.begin() + static_cast<long>(inherited), rules_.end());
    return go_on;
  }

 private:
  bool Take(const fs::directory_entry& entry) {
    if (stop_.stop_requested()) return false;
    std::error_code ignored;
    const bool is_directory = !entry.is_symlink(ignored) && entry.is_directory(ignored);
    if (entry.path().filename() == ".git" || IsIgnored(entry.path().native(), is_directory))
      return true;
    if (is_directory) return Walk(entry.path());
    return !entry.is_regular_file(ignored) ||
           visit_(entry.path(), entry.path().native().substr(root_length_));
  }

  // The last rule that matches decides.
  bool IsIgnored(std::string_view path, bool is_directory) const {
    const auto found = std::find_if(rules_.rbegin(), rules_.rend(), [&](const IgnoreRule& rule) {
      return (is_directory || !rule.directories_only) &&
             rule.glob.Matches(path.substr(rule.base_length));
    });
    return found != rules_.rend() && !found->negated;
  }

  void LoadRules(const fs::path& directory, const char* name) {
    const auto text = ReadFile(directory / name, kIgnoreFileBytesMax, forbidden_);
    if (!text) return;
    for (const std::string_view line : SplitLines(WithoutBom(text.value()))) {
      if (auto rule = ParseRule(line, (directory / "").native().size()))
        rules_.push_back(std::move(*rule));
    }
  }

  std::size_t root_length_;
  ForbiddenFiles forbidden_;
  std::stop_token stop_;
  const FileVisitor& visit_;
  std::vector<IgnoreRule> rules_;
};

}  // namespace

Result<void> WalkFiles(const fs::path& root, ForbiddenFiles forbidden, const std::stop_token& stop,
                       const FileVisitor& visit) {
  std::error_code error;
  const fs::directory_iterator probe(root, error);
  if (error) return SystemError("cannot search " + root.string(), error.value());
  const fs::path start = root.has_filename() ? root : root.parent_path();
  Walker(start, forbidden, stop, visit).Walk(start);
  return Ok();
}

std::string DisplayPath(const fs::path& path, const fs::path& cwd) {
  const std::string prefix = cwd / "";
  return path.native().starts_with(prefix) ? path.native().substr(prefix.size()) : path.native();
}

}  // namespace modrail::mods::workspace
