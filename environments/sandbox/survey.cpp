#include "environments/sandbox/survey.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>

#include "modrail/base/text.hpp"
#include "rules/git_files.hpp"
#include "rules/path_judge.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kSurveyedEntriesMax = 5'000'000;

bool IsFolderItself(const fs::directory_entry& entry) {
  std::error_code ignored;
  return !entry.is_symlink(ignored) && entry.is_directory(ignored);
}

void FindNamedFilesWithin(const fs::path& folder, int depth_left, rules::Allowance& allowance,
                          NamedFiles& found) {
  rules::ForEachEntry(folder, allowance, [&](const fs::directory_entry& entry) {
    const fs::path name = entry.path().filename();
    if (name == ".git") {
      found.repositories.insert(entry);
    } else if (rules::IsProtected(entry) && !rules::IsProtected(folder / "")) {
      found.protected_paths.insert(entry);
    } else if (depth_left > 0 && name != "node_modules" && IsFolderItself(entry) &&
               entry.path() != "/proc" && entry.path() != "/sys") {
      FindNamedFilesWithin(entry, depth_left - 1, allowance, found);
    }
    return true;
  });
}

}  // namespace

void FindNamedFiles(const fs::path& folder, NamedFiles& found) {
  constexpr int kDepthMax = 3;
  rules::Allowance allowance{kSurveyedEntriesMax};
  FindNamedFilesWithin(folder, kDepthMax, allowance, found);
}

Survey::Survey(const std::vector<rules::Rule>& rules, const fs::path& root,
               const std::vector<fs::path>& working)
    : working_(working) {
  const fs::path repository = rules::RepositoryTop(root);
  for (const rules::Rule& rule : rules) {
    if (!rule.has_wildcards()) continue;
    sought_.push_back({&rule, rule.Tops(root)});
    for (const fs::path& top : sought_.back().tops) {
      const auto holds_top = [&](const fs::path& folder) { return IsWithin(top, folder); };
      if (std::ranges::none_of(working, holds_top)) outside_tops_.insert(top);
      // A worktree in the project has all of the repository.
      if (!repository.empty() && IsWithin(top, repository)) watched_tops_.insert(RealPath(root));
      for (const fs::path& folder : working) {
        if (holds_top(folder) || IsWithin(folder, top)) watched_tops_.insert(folder);
      }
    }
  }
  std::ranges::partition(sought_, [](const Sought& each) { return each.rule->tool() == "Read"; });
}

const rules::Rule* Survey::RuleFor(const fs::path& path) const {
  const auto found = std::ranges::find_if(sought_, [&](const Sought& each) {
    return each.rule->MatchesPath(path, each.tops, worktrees_);
  });
  return found == sought_.end() ? nullptr : found->rule;
}

void Survey::Take(const fs::path& path, bool is_folder, std::optional<int> depth_left) {
  if (const rules::Rule* rule = RuleFor(path)) {
    if (rule->tool() != "Read" && path.native().find(kSetAsideMark) != std::string::npos) return;
    if (matches_.emplace(path, rule).second) new_matches_.push_back(path);
    if (rule->tool() == "Read") return;
  }
  if (!is_folder || depth_left == 0 || path.filename() == ".git" || path == "/proc" ||
      path == "/sys")
    return;
  Enter(path, depth_left ? std::optional(*depth_left - 1) : std::nullopt);
}

// It is watched before it is read, so that nothing can come between.
void Survey::Enter(const fs::path& folder, std::optional<int> depth_left) {
  if (!depth_left && hears_all_) {
    const int watch =
        inotify_add_watch(notifications_.get(), folder.c_str(),
                          IN_CREATE | IN_MOVED_TO | IN_ATTRIB | IN_ONLYDIR | IN_DONT_FOLLOW);
    if (watch >= 0) watched_[watch] = folder;
    if (watch < 0 && errno != ENOENT && errno != ENOTDIR && errno != EACCES) hears_all_ = false;
  }
  rules::ForEachEntry(folder, allowance_, [&](const fs::directory_entry& entry) {
    Take(entry, IsFolderItself(entry), depth_left);
    return true;
  });
}

// Says whether it has heard of all that was made.
bool Survey::TakeNotifications() {
  alignas(inotify_event) std::array<char, 65536> buffer;
  for (ssize_t count = 0;
       hears_all_ && (count = read(notifications_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* at = buffer.data(); at < buffer.data() + count;) {
      const auto* event = reinterpret_cast<const inotify_event*>(at);
      at += sizeof *event + event->len;
      if ((event->mask & IN_Q_OVERFLOW) != 0) return false;
      if ((event->mask & IN_IGNORED) != 0) watched_.erase(event->wd);
      const bool is_folder = (event->mask & IN_ISDIR) != 0;
      // A folder's new mode may let it be read for the first time.
      if (event->len > 0 && watched_.contains(event->wd) &&
          (is_folder || (event->mask & IN_ATTRIB) == 0))
        Take(watched_.at(event->wd) / event->name, is_folder, std::nullopt);
    }
  }
  return hears_all_;
}

void Survey::Follow(rules::Worktrees worktrees) {
  for (const std::string& copy : worktrees.copies) {
    if (!sought_.empty() && !worktrees_.copies.contains(copy)) new_copies_.insert(copy);
  }
  worktrees_ = std::move(worktrees);
}

void Survey::EnterNewCopies() {
  for (const fs::path& copy : std::exchange(new_copies_, {})) {
    const bool is_working =
        std::ranges::any_of(working_, [&](const fs::path& each) { return IsWithin(copy, each); });
    Enter(copy, is_working ? std::nullopt : std::optional(kOutsideDepthMax - 1));
  }
}

Result<std::vector<fs::path>> Survey::Update() {
  std::error_code ignored;
  const auto is_gone = [&](const fs::path& path) {
    return !fs::exists(fs::symlink_status(path, ignored));
  };
  allowance_ = {kSurveyedEntriesMax};
  for (const fs::path& top : std::exchange(outside_tops_, {})) Enter(top, kOutsideDepthMax - 1);
  if (!watched_tops_.empty() && !TakeNotifications()) {
    watched_.clear();
    notifications_ = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    hears_all_ = notifications_.get() >= 0;
    for (const fs::path& top : watched_tops_) Enter(top, std::nullopt);
  }
  EnterNewCopies();
  if (allowance_.is_spent) {
    hears_all_ = false;
    return Error{ErrorCode::kTooLarge,
                 Concat("the rules with wildcards reach more than ", kSurveyedEntriesMax,
                        " files; give them a folder to start from")};
  }
  std::erase_if(matches_, [&](const auto& each) { return is_gone(each.first); });
  std::erase_if(new_matches_, is_gone);
  return std::exchange(new_matches_, {});
}

}  // namespace modrail::environments
