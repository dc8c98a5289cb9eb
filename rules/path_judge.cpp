#include "rules/path_judge.hpp"

#include <algorithm>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "platform/files.hpp"

namespace modrail::rules {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kReasonMark = ". The rule's reason: ";

// Where these lead depends on the process that follows them.
bool IsProcessLink(const fs::path& path) {
  return path.native().starts_with("/proc/") || path.native().starts_with("/dev/fd/");
}

// A link to a file is listed without being followed.
Access AsListed(Access access, const FileView& files) {
  if (access.named != access.real && files.IsLinkToFile(access.named))
    access.real = files.Real(access.named.parent_path()) / access.named.filename();
  return access;
}

}  // namespace

bool IsProtected(const fs::path& path) {
  static const RE2 worktree(R"(/\.claude/worktrees/)");
  static const RE2 guarded(
      R"((?i)/(\.(git|claude|modrail|config/(git|modrail)|local/state/modrail|vscode|idea|husky|cargo|)"
      R"(devcontainer|yarn|mvn|gitconfig|gitmodules|bashrc|bash_(profile|login|aliases|logout)|)"
      R"(zshrc|zprofile|zshenv|zlogin|zlogout|profile|envrc|npmrc|yarnrc|yarnrc\.yml|pnp\.cjs|)"
      R"(pnp\.loader\.mjs|pnpmfile\.cjs|bazelrc|bazelversion|bazeliskrc|pre-commit-config\.yaml|)"
      R"(ripgreprc|(devcontainer|mcp|claude)\.json)|\.?bunfig\.toml|\.?lefthook\.ya?ml|)"
      R"((gradle|maven)-wrapper\.properties|pyrightconfig\.json)(/|$))",
      RE2::Latin1);
  std::string text = path;
  RE2::GlobalReplace(&text, worktree, "/");
  return RE2::PartialMatch(text, guarded);
}

Match PathJudge::Restricts(const Rule& rule, const Access& access) const {
  if (rule.is_bare() && rule.tool() == "Edit" && access.writes() && access.own) return Match::kYes;
  const bool covers = rule.tool() == "Read" ? access.use != Use::kEnter && access.use != Use::kMatch
                                            : access.writes();
  if (!rule.is_path() || !covers) return Match::kNo;
  if (access.named.empty()) return Match::kMaybe;
  const bool is_linked = access.real.native() != access.named.native();
  return Fits(rule, access.named) || (is_linked && Fits(rule, access.real)) ? Match::kYes
                                                                            : Match::kNo;
}

bool PathJudge::Allows(const Rule& rule, const Access& access) const {
  if (rule.tool() != (access.writes() ? "Edit" : "Read")) return false;
  return rule.is_bare() ||
         (!access.named.empty() && Fits(rule, access.named) && Fits(rule, access.real));
}

bool PathJudge::InWorkspace(const Access& access) const {
  return !access.real.empty() && !IsProcessLink(access.named) &&
         (access.use == Use::kList || !IsPrivate(access)) &&
         std::ranges::any_of(Workspace(),
                             [&](const fs::path& each) { return IsWithin(access.real, each); });
}

bool PathJudge::InScratch(const Access& access) const {
  if (policy_.scratch.empty())
    return !access.writes() && policy_.IsOutputOfFirstEdition(access.real);
  return !IsProcessLink(access.named) && IsWithin(access.real, files_.Real(policy_.scratch));
}

std::optional<std::string> PathJudge::RuledOut(
    const Access& access, const std::function<bool(const Rule&)>& counts) const {
  for (const auto& [list, rules] : {std::pair{"deny", &policy_.deny}, {"ask", &policy_.ask}}) {
    for (const Rule& rule : *rules) {
      if ((!counts || counts(rule)) && Restricts(rule, access) != Match::kNo)
        return Concat("it reaches ", access.named.native(), ", which matches ", Cite(list, rule));
    }
  }
  return std::nullopt;
}

std::optional<std::string> PathJudge::OutOfBounds(const Access& access) const {
  if (access.use == Use::kRead && IsLog(access))
    return Concat("it would read ", access.named.native(), ", which is modrail's own log");
  for (const auto& [list, rules] : {std::pair{"deny", &policy_.deny}, {"ask", &policy_.ask}}) {
    const auto on_all = std::ranges::find_if(
        *rules, [](const Rule& rule) { return rule.is_bare() && rule.tool() == "Read"; });
    if (access.use == Use::kRead && on_all != rules->end())
      return "it would read a file, and so falls under " + Cite(list, *on_all);
  }
  if (InWorkspace(access) || (access.use == Use::kList && InWorkspace(AsListed(access, files_))) ||
      InScratch(access) ||
      std::ranges::any_of(policy_.allow, [&](const Rule& rule) { return Allows(rule, access); }))
    return std::nullopt;
  if (access.named.empty()) return kReadsUntold;
  if (IsPrivate(access))
    return Concat("it would read ", access.real.native(), ", which is private");
  const fs::path& shown = IsProcessLink(access.named) ? access.named : access.real;
  return Concat("it would read ", shown.native(), ", which is outside the working directories");
}

bool PathJudge::Fits(const Rule& rule, const fs::path& path) const {
  const auto [tops, is_new] = tops_.try_emplace(&rule);
  if (is_new) tops->second = rule.Tops(cwd_, files_);
  return rule.MatchesPath(path, tops->second, worktrees());
}

const Worktrees& PathJudge::worktrees() const {
  if (!worktrees_) worktrees_ = files_.WorktreesOf(policy_.root);
  return *worktrees_;
}

bool PathJudge::HoldsForAnOriginal(const fs::path& path,
                                   const std::function<bool(const fs::path&)>& holds) const {
  return holds(path) || std::ranges::any_of(worktrees().OriginalsOf(path), holds);
}

bool PathJudge::IsPrivate(const Access& access) const {
  return !policy_.private_file.empty() &&
         HoldsForAnOriginal(access.real, [this](const fs::path& path) {
           return path.native() == policy_.private_file.native();
         });
}

const std::vector<fs::path>& PathJudge::Workspace() const {
  if (!workspace_.empty()) return workspace_;
  workspace_.push_back(files_.Real(policy_.root));
  for (const fs::path& each : policy_.additional_directories)
    workspace_.push_back(files_.Real(each));
  return workspace_;
}

bool PathJudge::IsLog(const Access& access) const {
  if (log_files_.empty()) {
    for (const fs::path& each : policy_.log_files) log_files_.push_back(files_.Real(each));
  }
  return std::ranges::any_of(
      log_files_, [&](const fs::path& each) { return each.native() == access.real.native(); });
}

std::optional<std::string> PathJudge::Protection(const Access& access) const {
  const auto configures = [this](const fs::path& path) {
    return std::ranges::any_of(policy_.configuration_paths,
                               [&](const fs::path& each) { return IsWithin(path, each); });
  };
  if (!access.writes() || (!IsProtected(access.named) && !IsProtected(access.real) &&
                           !HoldsForAnOriginal(access.real, configures)))
    return std::nullopt;
  return access.named.string() + " is a protected path";
}

std::string Cite(const char* list, const Rule& rule, std::string_view advice) {
  return Concat("the ", list, " rule ", rule.text(), " in ", rule.source(), advice,
                rule.reason().empty() ? "" : kReasonMark, rule.reason());
}

std::optional<std::string> CitedRule(const std::string& reason) {
  static const RE2 citation(R"((?s)the (?:allow|ask|deny) rule ([^\s(]+(?:\(.*?\))?) in )");
  std::string rule;
  return RE2::PartialMatch(reason, citation, &rule) ? std::optional(rule) : std::nullopt;
}

std::vector<std::string> CitedFiles(const std::string& reason) {
  const std::string citation = reason.substr(0, reason.find(kReasonMark));
  std::vector<std::string> files;
  for (std::size_t at = citation.find(" rule ");
       (at = citation.find(" in ", at)) != citation.npos;) {
    const std::string rest = citation.substr(at += 4);
    files.push_back(rest.substr(0, std::min(rest.find("; write"), rest.find(". Write"))));
  }
  return files;
}

}  // namespace modrail::rules
