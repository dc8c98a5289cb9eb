#pragma once

#include "environments/sandbox/covers.hpp"
#include "environments/sandbox/repository.hpp"
#include "environments/sandbox/reservation.hpp"
#include "environments/sandbox/settings.hpp"
#include "environments/sandbox/survey.hpp"

namespace modrail::environments {

inline constexpr std::size_t kMountsMax = 1000;

// What a sandbox must keep from its commands, as the files are now. Mounts do most of it. What no
// mount can cover, such as a link or a file that is not there yet, a sweep puts right afterwards.
// It blocks, and is for one thread at a time.
class Confinement {
 public:
  // How things stood, as far as a sweep must know. It is kept on disk while commands run.
  struct Watch {
    std::vector<std::string> folders;  // The working directories, and agents' worktrees.
    std::set<std::string> at_top;      // What they hold of the names that are watched.
    std::vector<std::string> unmade;
    std::map<std::string, std::string> links;  // To protected paths, with their targets.
    std::set<std::string> rules;               // Those on Edit that have wildcards.
    std::set<std::string>
        matches;  // Theirs, by path and by inode, since a person may move a folder.
    MODRAIL_FIELDS(Watch, folders, at_top, unmade, links, rules, matches)
  };
  struct Plan {
    Covers covers;
    Watch watch;
  };

  // `settings` must outlive it.
  explicit Confinement(const SandboxSettings& settings);

  Result<Plan> MakePlan();
  // Renames what has been made since `watch` and should not have been, and restores links. It
  // removes nothing, since it cannot be sure who made it. It gives a sentence for each.
  Result<std::vector<std::string>> Sweep(const Watch& watch);
  // Lets `path` be made, if it is reserved and no other session needs it so. The next plan takes it
  // again.
  void Release(const std::filesystem::path& path) { reservations_.erase(path); }

  // As Covers::Refusal, and also for what a sweep would set aside.
  std::optional<std::string> Refusal(const Plan& plan, const std::filesystem::path& path,
                                     bool writes) const;

 private:
  void Protect(Plan& plan, const std::filesystem::path& path, const std::string& why,
               Covers::Strength strength) const;
  void Restrict(Plan& plan, const std::filesystem::path& path, const rules::Rule& rule) const;
  void AddOpenings(Plan& plan) const;
  void AddProtected(Plan& plan);
  void AddReserved(Plan& plan);
  void OpenFolderOfWorktrees(Plan& plan);
  void FollowWorktrees();
  void AddSettings(Plan& plan) const;
  // `path`, and its copies in worktrees.
  std::vector<std::filesystem::path> WithCopies(const std::filesystem::path& path) const;
  bool IsWorking(const std::filesystem::path& path) const;
  void AddRuled(Plan& plan);
  Result<std::set<std::filesystem::path>> ForbiddenSince(const Watch& watch);

  const SandboxSettings& settings_;
  std::vector<std::filesystem::path> working_;  // Real paths.
  Survey survey_;
  NamedFiles named_;
  RepositoryGuards repositories_;
  std::set<std::filesystem::path> shared_git_folders_;
  std::map<std::filesystem::path, std::unique_ptr<Reservation>> reservations_;
  std::unique_ptr<Reservation> folder_of_worktrees_;  // It lies in one of those, so it goes first.
  rules::Worktrees worktrees_;
  std::set<std::filesystem::path> checked_out_;  // The whole ones in that folder.
};

}  // namespace modrail::environments
