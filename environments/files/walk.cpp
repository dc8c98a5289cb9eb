#include "environments/files/walk.hpp"

#include <algorithm>
#include <vector>

#include "environments/files/ignore_rules.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;

class Walker {
 public:
  Walker(const fs::path& root, const Walk& walk, const FileCall& call, const rules::Screen& screen,
         Omissions& omissions)
      : root_length_((root / "").native().size()),
        walk_(walk),
        call_(call),
        screen_(screen),
        omissions_(omissions) {
    // Outside a repository, only the rules beneath count.
    const std::vector<fs::path> folders = FoldersFromRepositoryTop(root);
    if (!folders.empty()) LoadRules(folders[0], ".git/info/exclude");
    for (const fs::path& each : folders) {
      if (each != root) LoadRules(each, ".gitignore");
    }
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
    if (IgnoreVerdict(rules_, path.native(), is_folder && !is_link) == true) {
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

  void LoadRules(const fs::path& directory, const char* name) {
    AddIgnoreRules(ReadIgnoreFile(directory / name, call_.log_files), directory, rules_);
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
