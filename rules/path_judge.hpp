#pragma once

// The one judge of paths. The file tools, commands and searches are all held to it, so that none
// reads unasked what another would have to ask for.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rules/policy.hpp"

namespace modrail::rules {

// It keeps what it has learned of links, so make one for each call. `policy` and `files` must
// outlive it.
class PathJudge {
 public:
  PathJudge(const Policy& policy, std::filesystem::path cwd,
            const FileView& files = FileView::Direct())
      : policy_(policy), cwd_(std::move(cwd)), files_(files) {}

  // For a deny or an ask rule. One on reading a path also covers writing it.
  Match Restricts(const Rule& rule, const Access& access) const;
  bool Allows(const Rule& rule, const Access& access) const;
  bool InWorkspace(const Access& access) const;
  // Whether it is in the folder where the session may do as it likes.
  bool InScratch(const Access& access) const;
  bool IsPrivate(const Access& access) const;
  // Whether the rule's pattern covers the path, as it is spelled.
  bool Fits(const Rule& rule, const std::filesystem::path& path) const;

  // Why a deny or an ask rule stands against the access, if one does. `counts` may narrow the
  // rules.
  std::optional<std::string> RuledOut(
      const Access& access, const std::function<bool(const Rule&)>& counts = nullptr) const;
  // Why `Read` could not read that unasked, deny and ask rules on paths apart.
  std::optional<std::string> OutOfBounds(const Access& access) const;
  // Why a write to a file that gives the power to run commands or to change the rules must be asked
  // about. Nothing for any other access.
  std::optional<std::string> Protection(const Access& access) const;

 private:
  const Worktrees& worktrees() const;
  // Whether it holds for the real path, or for one that this is a copy of.
  bool HoldsForAnOriginal(const std::filesystem::path& path,
                          const std::function<bool(const std::filesystem::path&)>& holds) const;
  const std::vector<std::filesystem::path>& Workspace() const;
  bool IsLog(const Access& access) const;

  const Policy& policy_;
  std::filesystem::path cwd_;
  const FileView& files_;
  mutable std::map<const Rule*, std::vector<std::filesystem::path>> tops_;
  mutable std::optional<Worktrees> worktrees_;
  mutable std::vector<std::filesystem::path> workspace_;
  mutable std::vector<std::filesystem::path> log_files_;
};

// Whether the name of `path` says that its content can run commands or change the rules.
bool IsProtected(const std::filesystem::path& path);

// As in "the deny rule Read(.env) in FILE". Then come `advice` and the rule's own reason, so
// nothing may follow it.
std::string Cite(const char* list, const Rule& rule, std::string_view advice = "");

// The inverse, for a reason in a log, which keeps nothing else of a rule: each text that may be
// the cited file, since a rule or a file's name may hold " in " too. None if it cites no rule.
std::vector<std::string> CitedFiles(const std::string& reason);
// The text of the first rule that it cites.
std::optional<std::string> CitedRule(const std::string& reason);

}  // namespace modrail::rules
