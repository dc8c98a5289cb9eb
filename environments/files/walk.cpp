#include "environments/files/walk.hpp"

#include <algorithm>
#include <vector>

#include "environments/files/text_edit.hpp"
#include "modrail/base/text.hpp"
#include "platform/glob.hpp"

namespace modrail::environments {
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
  Walker(const fs::path& root, const Walk& walk, const FileCall& call, const rules::Screen& screen,
         Omissions& omissions)
      : root_length_((root / "").native().size()),
        walk_(walk),
        call_(call),
        screen_(screen),
        omissions_(omissions) {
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

  // Says whether to go on.
  bool Enter(const fs::path& directory) {
    const std::size_t inherited = rules_.size();
    LoadRules(directory, ".gitignore");
    std::error_code error;
    std::vector<fs::directory_entry> entries;
    for (fs::directory_iterator each(directory, error); each != fs::directory_iterator();
         each.increment(error)) {
      entries.push_back(*each);
    }
    if (error) omissions_.unreadable.Add(Concat(Shown(directory), "/: ", error.message()));
    std::sort(entries.begin(), entries.end());
    const bool go_on =
        std::ranges::all_of(entries, [this](const auto& entry) { return Take(entry); });
    rules_.erase(rules_.begin() + static_cast<long>(inherited), rules_.end());
    return go_on;
  }

 private:
  bool Take(const fs::directory_entry& entry) {
    if (call_.stop.stop_requested()) return false;
    const fs::path& path = entry.path();
    std::error_code ignored;
    const bool is_folder = entry.is_directory(ignored);
    const bool is_link = entry.is_symlink(ignored);
    if (path.filename() == ".git") return true;
    if (!is_folder &&
        (!entry.is_regular_file(ignored) || !walk_.wants(path.native().substr(root_length_))))
      return true;
    if (IsIgnored(path.native(), is_folder && !is_link)) {
      omissions_.ignored.Add(Shown(path) + (is_folder ? "/" : ""));
    } else if (is_folder && is_link) {
      omissions_.linked.Add(Shown(path));
    } else if (screen_ && screen_(path)) {
      ++omissions_.screened;
    } else {
      return is_folder ? Enter(path) : walk_.visit(path);
    }
    return true;
  }

  std::string Shown(const fs::path& path) const { return DisplayPath(path, call_.cwd); }

  // The last rule that matches decides.
  bool IsIgnored(std::string_view path, bool is_directory) const {
    const auto found = std::find_if(rules_.rbegin(), rules_.rend(), [&](const IgnoreRule& rule) {
      return (is_directory || !rule.directories_only) &&
             rule.glob.Matches(path.substr(rule.base_length));
    });
    return found != rules_.rend() && !found->negated;
  }

  void LoadRules(const fs::path& directory, const char* name) {
    const auto text = ReadFile(directory / name, kIgnoreFileBytesMax, call_.log_files);
    if (!text) return;
    for (const std::string_view line : SplitLines(WithoutBom(text.value()))) {
      if (auto rule = ParseRule(line, (directory / "").native().size()))
        rules_.push_back(std::move(*rule));
    }
  }

  std::size_t root_length_;
  const Walk& walk_;
  const FileCall& call_;
  const rules::Screen& screen_;
  Omissions& omissions_;
  std::vector<IgnoreRule> rules_;
};

}  // namespace

void Tally::Add(const std::string& example) {
  constexpr std::size_t kExamplesMax = 3;
  constexpr std::size_t kExampleBytesMax = 300;
  if (++count > kExamplesMax) return;
  examples.append(count > 1 ? ", " : "").append(Abbreviate(ValidUtf8(example), kExampleBytesMax));
}

std::string Tally::Note(std::string_view what) const {
  return count == 0 ? "" : Concat("(", what, ": ", count, ", such as ", examples, ")\n");
}

std::string Omissions::Notes(bool found_any) const {
  std::string text = screened > 0 ? Concat("(files left out by the rules: ", screened, ")\n") : "";
  text += unreadable.Note("not searched");
  if (found_any) return text;
  return text + ignored.Note("not searched, since git ignores them") +
         linked.Note("linked folders not entered");
}

Result<void> WalkFiles(const Walk& walk, const FileCall& call, const rules::Screen& screen,
                       Omissions& omissions) {
  const fs::path root = walk.root.has_filename() ? walk.root : walk.root.parent_path();
  if (screen && screen(root)) {
    ++omissions.screened;
    return Ok();
  }
  std::error_code error;
  const fs::directory_iterator probe(root, error);
  if (error) return SystemError("cannot search " + walk.root.string(), error.value());
  Walker(root, walk, call, screen, omissions).Enter(root);
  return Ok();
}

std::string DisplayPath(const fs::path& path, const fs::path& cwd) {
  const std::string prefix = cwd / "";
  return path.native().starts_with(prefix) ? path.native().substr(prefix.size()) : path.native();
}

}  // namespace modrail::environments
