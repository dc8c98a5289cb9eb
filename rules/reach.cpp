#include "rules/reach.hpp"

#include <algorithm>
#include <set>

#include "modrail/base/text.hpp"
#include "platform/files.hpp"
#include "rules/git_files.hpp"
#include "rules/path_judge.hpp"
#include "rules/shell/expansion.hpp"

namespace modrail::rules {
namespace {

namespace fs = std::filesystem;
using Objection = std::optional<std::string>;

constexpr std::size_t kEntriesSearchedMax = 1'000'000;
constexpr std::size_t kGitCallsMax = 32;

// Each method says whether to go on, which it does until there is an objection. They block.
class Inspection {
 public:
  Inspection(const Policy& policy, const fs::path& cwd, std::stop_token stop)
      : policy_(policy), judge_(policy, cwd), allowance_{kEntriesSearchedMax, std::move(stop)} {}

  Objection objection() const {
    if (objection_ || !allowance_.is_spent) return objection_;
    return Concat("it reaches more than ", kEntriesSearchedMax, " files, too many to judge");
  }

  const PathJudge& judge() const { return judge_; }

  bool Follow(const Reach& reach) {
    const shell::Word& word = reach.operand.word;
    const auto take = [&](const std::string& match) {
      if (match.starts_with('-') && !reach.is_vouched && word.pattern) objection_ = kReadsUntold;
      return !objection_ &&
             std::ranges::all_of(PathsOfMatch(word, match), [&](const std::string& path) {
               return Take(reach, AccessTo(reach.operand.use, reach.directory / path));
             });
    };
    if (!word.pattern && !word.dynamic()) return take(shell::Spelling(*word.shape));
    const Pattern pattern{*word.shape, reach.matches_dots, reach.operand.walk && !reach.is_vouched};
    return ForEachMatch(reach.directory, pattern, allowance_, take);
  }

  // `names` are measured from the top of a repository, whose links git does not follow.
  bool JudgeNames(const fs::path& top, const std::vector<std::string>& names) {
    return std::ranges::all_of(names, [&](const std::string& name) {
      const fs::path path = (top / name).lexically_normal();
      return allowance_.Spend() && Judge({Use::kRead, path, path}, false);
    });
  }

  bool Descend(const Access& start, const FolderWalk& walk) {
    std::vector<Access> folders{start};
    std::set<std::string> linked;  // The folders that links have led to, which may form a ring.
    while (!folders.empty()) {
      const Access folder = std::move(folders.back());
      folders.pop_back();
      const auto take = [&](const fs::directory_entry& entry) {
        std::error_code ignored;
        const bool is_link = entry.is_symlink(ignored);
        if (is_link && !walk.follows_links) return true;
        const std::string name = entry.path().filename();
        Access access{Use::kRead, folder.named / name, is_link ? RealPath(entry) : entry.path()};
        if (!entry.is_directory(ignored)) {
          if (!walk.prints_binary && IsLogFile(name)) access.use = Use::kList;
          return !walk.ReadsFile(name) || Judge(access, false);
        }
        if (walk.EntersFolder(name) && (!is_link || linked.insert(access.real).second))
          folders.push_back(std::move(access));
        return true;
      };
      if (!ForEachEntry(folder.real, allowance_, take)) return false;
    }
    return true;
  }

 private:
  bool Take(const Reach& reach, const Access& access) {
    if (!Judge(access, reach.is_vouched)) return false;
    if (!reach.operand.walk) return true;
    if (access.writes()) return JudgeChangesBeneath(reach, access);
    return reach.is_vouched || Descend(access, *reach.operand.walk);
  }

  // For a folder that is removed or moved, and so leaves links unfollowed.
  bool JudgeChangesBeneath(const Reach& reach, const Access& start) {
    std::error_code ignored;
    if (fs::is_symlink(start.named, ignored)) return true;
    for (std::vector<Access> folders{start}; !folders.empty();) {
      const Access folder = std::move(folders.back());
      folders.pop_back();
      const auto take = [&](const fs::directory_entry& entry) {
        const Access access{start.use, folder.named / entry.path().filename(), entry.path()};
        if (!entry.is_symlink(ignored) && entry.is_directory(ignored)) folders.push_back(access);
        objection_ =
            judge_.RuledOut(access, [&](const Rule& rule) { return GuardsBeneath(rule, reach); });
        return !objection_;
      };
      if (!ForEachEntry(folder.real, allowance_, take)) return false;
    }
    return true;
  }

  bool Judge(const Access& access, bool is_vouched) {
    objection_ = judge_.RuledOut(access);
    if (!objection_ && !policy_.asks_only_by_rule()) objection_ = judge_.Protection(access);
    if (objection_ || is_vouched) return !objection_;
    if (!access.writes()) {
      objection_ = judge_.OutOfBounds(access);
    } else if (!judge_.InWorkspace(access)) {
      objection_ = kNoRule;
    }
    return !objection_;
  }

  bool IsLogFile(const std::string& name) const {
    return std::ranges::any_of(policy_.log_files,
                               [&](const fs::path& each) { return each.filename() == name; });
  }

  const Policy& policy_;
  PathJudge judge_;
  Allowance allowance_;
  Objection objection_;
};

// Outside a repository, and for paths outside one, `git diff` compares folders as `diff -r` does.
bool CompareFolders(Inspection& inspection, const Reach& reach, const fs::path& top) {
  const GitCall& call = *reach.git;
  std::vector<Access> sides;
  for (const shell::Word& word : call.files) {
    if (word.shape)
      sides.push_back(AccessTo(Use::kRead, reach.directory / shell::Spelling(*word.shape)));
  }
  const bool leaves_index =
      top.empty() || call.ignores_index ||
      std::ranges::any_of(sides, [&](const Access& each) { return !IsWithin(each.real, top); });
  return call.subcommand != "diff" || !leaves_index ||
         std::ranges::all_of(sides,
                             [&](const Access& each) { return inspection.Descend(each, {}); });
}

Task<Objection> InspectGit(const Policy& policy, Inspection& inspection, const Reach& reach,
                           bool may_change_first, const std::function<void()>& cancel) {
  const fs::path top = co_await RunBlocking(
      [&] {
        fs::path found = RepositoryTop(reach.directory);
        const bool is_clear = !CompareFolders(inspection, reach, found) || found.empty() ||
                              reach.git->ignores_index ||
                              (!policy.RestrictsReading() &&
                               inspection.judge().InWorkspace({Use::kRead, found, found}));
        return is_clear ? fs::path() : found;
      },
      cancel);
  if (top.empty()) co_return inspection.objection();
  const auto names = co_await FilesPrintedBy(*reach.git, reach.directory, top, may_change_first);
  if (!names) co_return "git could not tell which files it would print: " + names.error().message;
  co_await RunBlocking([&] { return inspection.JudgeNames(top, names.value()); }, cancel);
  co_return inspection.objection();
}

}  // namespace

Task<Objection> ObjectionWithinReach(Policy policy, fs::path cwd, Ruling ruling) {
  std::stop_source stop;
  const std::function<void()> cancel = [&stop] { stop.request_stop(); };
  Inspection inspection(policy, cwd, stop.get_token());
  std::size_t git_calls = 0;
  for (const Reach& reach : ruling.reaches) {
    Objection objection;
    if (!reach.git) {
      co_await RunBlocking([&] { return inspection.Follow(reach); }, cancel);
      objection = inspection.objection();
    } else if (++git_calls > kGitCallsMax) {
      objection = kReadsUntold;
    } else {
      objection = co_await InspectGit(policy, inspection, reach, !ruling.only_looks, cancel);
    }
    if (objection) co_return ValidUtf8(std::move(*objection));
  }
  co_return std::nullopt;
}

}  // namespace modrail::rules
