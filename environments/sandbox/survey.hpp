#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "platform/files.hpp"
#include "rules/rule.hpp"

namespace modrail::environments {

// Outside the working directories a rule with a wildcard is sought only so deep, and only once.
inline constexpr int kOutsideDepthMax = 4;

// What a sandbox set aside has this in its name.
inline constexpr std::string_view kSetAsideMark = ".refused-by-sandbox";

// Finds the files that rules with wildcards cover, and keeps up as files are made. It blocks, and
// is for one thread at a time.
class Survey {
 public:
  // `rules` must outlive it. `working` are real paths.
  Survey(const std::vector<rules::Rule>& rules, const std::filesystem::path& root,
         const std::vector<std::filesystem::path>& working);

  // The next update also seeks the copies that these hold.
  void Follow(rules::Worktrees worktrees);
  // Gives the matches that are new since the last call.
  Result<std::vector<std::filesystem::path>> Update();
  const std::map<std::filesystem::path, const rules::Rule*>& matches() const { return matches_; }
  // The rule with a wildcard that covers `path`, which need not exist. One on Read goes first.
  const rules::Rule* RuleFor(const std::filesystem::path& path) const;

 private:
  struct Sought {
    const rules::Rule* rule;
    std::vector<std::filesystem::path> tops;
  };

  void Take(const std::filesystem::path& path, bool is_folder, std::optional<int> depth_left);
  void Enter(const std::filesystem::path& folder, std::optional<int> depth_left);
  bool TakeNotifications();

  void EnterNewCopies();

  std::vector<Sought> sought_;
  std::vector<std::filesystem::path> working_;
  rules::Worktrees worktrees_;
  std::set<std::filesystem::path> new_copies_;
  std::set<std::filesystem::path> watched_tops_;
  std::set<std::filesystem::path> outside_tops_;
  Descriptor notifications_;
  std::map<int, std::filesystem::path> watched_;
  bool hears_all_ = false;  // If not, each update looks at everything again.
  rules::Allowance allowance_;
  std::map<std::filesystem::path, const rules::Rule*> matches_;
  std::vector<std::filesystem::path> new_matches_;
};

// What is protected by its name, up to three folders deep, and the repositories that deep.
struct NamedFiles {
  std::set<std::filesystem::path> protected_paths;
  std::set<std::filesystem::path> repositories;  // Each a ".git".
};
void FindNamedFiles(const std::filesystem::path& folder, NamedFiles& found);

}  // namespace modrail::environments
