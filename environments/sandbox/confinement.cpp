#include "environments/sandbox/confinement.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "rules/git_files.hpp"
#include "rules/path_judge.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;
using Strength = Covers::Strength;

constexpr const char* kWhyProtected = "programs outside the sandbox take orders from it";

bool IsThere(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

// A link within a writable folder may be a command's work, and must not open what it leads to.
std::optional<fs::path> RealOpening(const SandboxSettings& settings, const fs::path& path) {
  fs::path real = RealPath(path);
  const auto is_led_away_in = [&](const fs::path& folder) {
    return folder.has_relative_path() && IsWithin(path, folder) &&
           real / "" !=
               (RealPath(folder) / path.lexically_relative(folder) / "").lexically_normal();
  };
  if (is_led_away_in(settings.root) || std::ranges::any_of(settings.writable, is_led_away_in))
    return std::nullopt;
  return real;
}

std::vector<fs::path> WorkingFolders(const SandboxSettings& settings) {
  std::vector<fs::path> folders{RealPath(settings.root)};
  for (const fs::path& each : settings.writable) {
    if (const auto real = RealOpening(settings, each)) folders.push_back(*real);
  }
  return folders;
}

// A HEAD could make git take the folder for a bare repository, with the configuration beside it.
std::set<std::string> WatchedAtTop(const std::vector<std::string>& folders) {
  std::set<std::string> found;
  std::error_code ignored;
  for (const std::string& folder : folders) {
    for (const auto& entry : fs::directory_iterator(folder, ignored)) {
      const fs::path name = entry.path().filename();
      if (name == "HEAD" || rules::IsProtected("/" / name)) found.insert(entry.path());
    }
  }
  return found;
}

std::string InodeOf(const fs::path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 ? Concat(status.st_dev, ":", status.st_ino) : "";
}

// Renames `path`, or the first link on the way to it, which could lead to anything of the user's.
std::string SetAside(const fs::path& path) {
  const Descriptor folder = OpenWithoutLinks(path.parent_path());
  if (folder.get() < 0) return SetAside(path.parent_path());
  const std::string name = Concat(path.filename().native().substr(0, 200), kSetAsideMark, "-",
                                  RandomToken().substr(0, 6));
  const auto rename = [&] {
    return renameat(folder.get(), path.filename().c_str(), folder.get(), name.c_str()) == 0;
  };
  std::error_code ignored;
  // A command may have taken the right to write the folder away.
  if (!rename() &&
      (fs::permissions(path.parent_path(), fs::perms::owner_all, fs::perm_options::add, ignored),
       !rename()))
    return Concat("The sandbox protects ", ValidUtf8(path),
                  ", which a command has made, and could not rename it.");
  return Concat("The sandbox protects ", ValidUtf8(path), ", so what was made there is renamed to ",
                ValidUtf8(name), ".");
}

std::optional<std::string> RestoreLink(const fs::path& link, const fs::path& target) {
  std::error_code ignored;
  if (fs::read_symlink(link, ignored) == target) return std::nullopt;
  const std::string before = IsThere(link) ? SetAside(link) + " " : "";
  std::ignore = symlinkat(target.c_str(), OpenWithoutLinks(link.parent_path()).get(),
                          link.filename().c_str());
  return Concat(before, "The sandbox has restored the link ", ValidUtf8(link), ".");
}

}  // namespace

Confinement::Confinement(const SandboxSettings& settings)
    : settings_(settings),
      working_(WorkingFolders(settings)),
      survey_(settings.rules, settings.root, working_) {
  // Those further down are sought only now. What commands make there later is theirs to remove.
  for (const fs::path& folder : working_) FindNamedFiles(folder, named_);
  for (const fs::path& entry : named_.repositories) GuardRepository(entry, repositories_);
  if (const fs::path top = rules::RepositoryTop(settings.root);
      !top.empty() && settings.shares_repository) {
    RepositoryGuards own;
    GuardRepository(top / ".git", own);
    repositories_.read_only.merge(own.read_only);
    shared_git_folders_ = std::move(own.writable);
  }
}

bool Confinement::IsWorking(const fs::path& path) const {
  const auto holds = [&](const fs::path& folder) { return IsWithin(path, folder); };
  return std::ranges::any_of(working_, holds) || std::ranges::any_of(shared_git_folders_, holds);
}

void Confinement::Protect(Plan& plan, const fs::path& path, const std::string& why,
                          Strength strength) const {
  const fs::path real = RealPath(path);
  plan.covers.Protect(real, why, strength);
  std::error_code ignored;
  for (fs::path each = path; real != path && each.has_relative_path(); each = each.parent_path()) {
    const fs::path link = RealPath(each.parent_path()) / each.filename();
    if (!IsWorking(link) || !fs::is_symlink(link, ignored)) continue;
    plan.watch.links[link] = fs::read_symlink(link, ignored);
    plan.covers.Pin(link.parent_path());
  }
}

void Confinement::Restrict(Plan& plan, const fs::path& path, const rules::Rule& rule) const {
  const std::string why = Concat("it matches the rule ", rule.text(), " in ", rule.source());
  if (rule.tool() == "Read") return plan.covers.Hide(RealPath(path), why, Strength::kFinal);
  Protect(plan, path, why, Strength::kFinal);
}

void Confinement::AddOpenings(Plan& plan) const {
  for (const fs::path& folder : working_) {
    if (RealPath(folder) == folder) plan.covers.LetWrite(folder);
  }
  for (const fs::path& folder : shared_git_folders_) plan.covers.LetWrite(folder);
  plan.covers.LetWrite(RealPath(settings_.folder / "scratch"));
  for (const fs::path& each : settings_.readable) {
    if (const auto real = RealOpening(settings_, each)) plan.covers.LetRead(*real);
  }
}

void Confinement::AddReserved(Plan& plan) {
  for (const fs::path& each : settings_.reserved) {
    const fs::path real = RealPath(each);
    if (IsWorking(real) && (!reservations_.contains(real) || !IsThere(real))) {
      reservations_.erase(real);
      reservations_[real] = Reservation::Take(real);
    }
    Protect(plan, each, kWhyProtected, Strength::kYielding);
  }
}

// It lies in a protected folder, where no command could make it.
void Confinement::OpenFolderOfWorktrees(Plan& plan) {
  const fs::path folder = working_[0] / rules::kWorktreesFolder;
  if (rules::RepositoryTop(settings_.root).empty() || RealPath(folder) != folder) return;
  if (!folder_of_worktrees_ || !IsThere(folder)) {
    folder_of_worktrees_.reset();
    folder_of_worktrees_ = Reservation::Take(folder);
  }
  plan.covers.LetWrite(folder);
}

// Each of the agents' worktrees is guarded as the project is, once git has filled it.
void Confinement::FollowWorktrees() {
  std::set<fs::path> whole;
  for (const fs::path& tree : rules::WorktreesWithin(settings_.root)) {
    if (!IsWorking(tree) || (!checked_out_.contains(tree) && IsBeingCheckedOut(tree))) continue;
    whole.insert(tree);
    if (checked_out_.contains(tree)) continue;
    NamedFiles found;
    FindNamedFiles(tree, found);
    for (const fs::path& entry : found.repositories) GuardRepository(entry, repositories_);
    named_.repositories.merge(found.repositories);
    named_.protected_paths.merge(found.protected_paths);
  }
  checked_out_ = std::move(whole);
  worktrees_ = rules::Worktrees::Of(settings_.root);
  survey_.Follow(worktrees_);
}

std::vector<fs::path> Confinement::WithCopies(const fs::path& path) const {
  std::vector<fs::path> paths = worktrees_.CopiesOf(RealPath(path));
  paths.push_back(path);
  return paths;
}

void Confinement::AddSettings(Plan& plan) const {
  // One that holds the project is opened again for it, and says nothing of its files.
  const auto places_of = [this](const fs::path& path) {
    return IsWithin(working_[0], RealPath(path)) ? std::vector{path} : WithCopies(path);
  };
  for (const fs::path& named : settings_.hidden) {
    for (const fs::path& each : places_of(named))
      plan.covers.Hide(RealPath(each), "it is private, or the sandbox's settings deny it",
                       Strength::kYielding);
  }
  for (const fs::path& named : settings_.read_only) {
    for (const fs::path& each : WithCopies(named))
      Protect(plan, each, "a guard comes from it, or the sandbox's settings protect it",
              Strength::kFinal);
  }
}

void Confinement::AddProtected(Plan& plan) {
  plan.watch.folders.assign(working_.begin(), working_.end());
  plan.watch.folders.insert(plan.watch.folders.end(), checked_out_.begin(), checked_out_.end());
  plan.watch.at_top = WatchedAtTop(plan.watch.folders);
  for (const fs::path each : plan.watch.at_top) {
    if (each.filename() != ".git") {
      named_.protected_paths.insert(each);
    } else if (IsThere(each / "HEAD") && named_.repositories.insert(each).second) {
      GuardRepository(each, repositories_);
    }
  }
  // One that is no repository yet is looked at again by each sweep.
  std::erase_if(plan.watch.at_top, [&](const fs::path& each) {
    return each.filename() == ".git" && !named_.repositories.contains(each);
  });
  for (const fs::path& each : named_.protected_paths) {
    if (IsThere(each)) Protect(plan, each, kWhyProtected, Strength::kYielding);
  }
  for (const fs::path& each : repositories_.read_only) {
    if (IsThere(each.parent_path())) Protect(plan, each, kWhyProtected, Strength::kYielding);
  }
}

void Confinement::AddRuled(Plan& plan) {
  for (const rules::Rule& rule : settings_.rules) {
    if (rule.has_wildcards() && rule.tool() != "Read") plan.watch.rules.insert(rule.text());
    if (rule.has_wildcards()) continue;
    for (const fs::path& top : rule.Tops(settings_.root)) {
      for (const fs::path& each : WithCopies(top)) Restrict(plan, each, rule);
    }
  }
  for (const auto& [path, rule] : survey_.matches()) {
    Restrict(plan, path, *rule);
    if (rule->tool() != "Read") plan.watch.matches.insert({path, InodeOf(path)});
  }
}

Result<Confinement::Plan> Confinement::MakePlan() {
  Plan plan;
  AddOpenings(plan);
  AddReserved(plan);
  OpenFolderOfWorktrees(plan);
  FollowWorktrees();
  AddProtected(plan);
  AddSettings(plan);
  BOOST_OUTCOME_TRY(survey_.Update());
  AddRuled(plan);
  plan.covers.Settle();
  plan.watch.unmade.assign(plan.covers.unmade().begin(), plan.covers.unmade().end());
  if (plan.covers.mounts().size() <= kMountsMax) return plan;
  return Error{ErrorCode::kTooLarge,
               Concat("the rules cover more than ", kMountsMax,
                      " files, each of which takes a mount; name their folders instead")};
}

Result<std::set<fs::path>> Confinement::ForbiddenSince(const Watch& watch) {
  std::set<fs::path> made(watch.unmade.begin(), watch.unmade.end());
  for (const fs::path each : WatchedAtTop(watch.folders)) {
    if (watch.at_top.contains(each) || std::ranges::count(working_, each) != 0) continue;
    std::ranges::copy(each.filename() == ".git" ? DangersOfNewRepository(each) : std::vector{each},
                      std::inserter(made, made.end()));
  }
  BOOST_OUTCOME_TRY(const auto matches, survey_.Update());
  for (const fs::path& each : matches) {
    const auto holds = [&](const std::string& folder) { return IsWithin(each, folder); };
    if (watch.rules.contains(survey_.matches().at(each)->text()) &&
        std::ranges::any_of(watch.folders, holds) && !watch.matches.contains(each) &&
        !watch.matches.contains(InodeOf(each)))
      made.insert(each);
  }
  // What git checks out is no command's work.
  for (const fs::path& tree : rules::WorktreesWithin(settings_.root)) {
    if (std::ranges::count(watch.folders, tree.native()) == 0)
      std::erase_if(made, [&](const fs::path& each) { return IsWithin(each, tree); });
  }
  return made;
}

Result<std::vector<std::string>> Confinement::Sweep(const Watch& watch) {
  std::vector<std::string> notes;
  for (const auto& [link, target] : watch.links) {
    if (auto note = RestoreLink(link, target)) notes.push_back(std::move(*note));
  }
  BOOST_OUTCOME_TRY(const auto made, ForbiddenSince(watch));
  for (const fs::path& each : made) {
    if (IsThere(each)) notes.push_back(SetAside(each));
  }
  return notes;
}

std::optional<std::string> Confinement::Refusal(const Plan& plan, const fs::path& path,
                                                bool writes) const {
  if (auto refusal = plan.covers.Refusal(path, writes)) return refusal;
  if (!writes || plan.covers.GrantAt(path) != Grant::kWritable) return std::nullopt;
  const rules::Rule* rule = survey_.RuleFor(path);
  if (rule != nullptr)
    return Concat("The sandbox protects ", path.native(), ", since it matches the rule ",
                  rule->text(), " in ", rule->source(), ".");
  const auto is_opened = [&](const fs::path& folder) {
    return IsWithin(path, folder) && !rules::IsProtected("/" / path.lexically_relative(folder));
  };
  if (!IsWorking(path) || std::ranges::any_of(working_, is_opened)) return std::nullopt;
  return Concat("The sandbox protects ", path.native(), ", since ", kWhyProtected, ".");
}

}  // namespace modrail::environments
