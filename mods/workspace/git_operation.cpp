#include "mods/workspace/git_operation.hpp"

#include <map>

#include <re2/re2.h>

#include "modrail/mods/shell.hpp"

namespace modrail::mods::workspace {
namespace {

bool HasGitFlag(const ShellCommand& command, std::string_view flag) {
  return std::ranges::count(command.args, flag) != 0;
}

// The last one that is told of.
void NoteCommit(const ShellCommand& git, const std::string& output, Json& operation) {
  static const RE2 told(R"((?m)^\[(\S+|detached HEAD)(?: \(root-commit\))? ([0-9a-f]{7,64})\] )");
  const char* kind = HasGitFlag(git, "--amend") ? "amended" : "committed";
  if (git.subcommand == "cherry-pick") kind = "cherry-picked";
  re2::StringPiece rest(output);
  for (std::string branch, sha; RE2::FindAndConsume(&rest, told, &branch, &sha);)
    operation["commit"] = {{"sha", sha}, {"kind", kind}, {"branch", branch}};
}

void NotePush(const ShellCommand& git, const std::string& output, Json& operation) {
  static const RE2 told(
      R"((?m)^ [*+ ] (?:\[new branch\]|[0-9a-f]+\.\.\.?[0-9a-f]+) +\S+ -> (\S+))");
  if (std::string branch; !HasGitFlag(git, "--dry-run") && !HasGitFlag(git, "-n") &&
                          RE2::PartialMatch(output, told, &branch))
    operation["push"] = {{"branch", branch}};
}

void NoteBranch(const ShellCommand& git, const std::string& output, Json& operation) {
  static const RE2 merged("(?m)^(Fast-forward|Merge made by)");
  static const RE2 rebased("Successfully rebased");
  const bool merges = git.subcommand == "merge";
  if (git.operands.empty() || !RE2::PartialMatch(output, merges ? merged : rebased)) return;
  operation["branch"] = {{"ref", merges ? git.operands.back() : git.operands.front()},
                         {"action", merges ? "merged" : "rebased"}};
}

// Empty if the command changes no pull request.
std::string ActionOnPullRequest(const ShellCommand& gh) {
  static const std::map<std::string, std::string> actions{
      {"create", "created"}, {"edit", "edited"},     {"merge", "merged"}, {"comment", "commented"},
      {"close", "closed"},   {"reopen", "reopened"}, {"ready", "ready"}};
  if (gh.args.size() < 2 || gh.args[0] != "pr" || !actions.contains(gh.args[1])) return "";
  if (HasGitFlag(gh, "--auto")) return "auto-merge-enabled";
  if (HasGitFlag(gh, "--disable-auto")) return "auto-merge-disabled";
  return HasGitFlag(gh, "--undo") ? "draft" : actions.at(gh.args[1]);
}

void NotePullRequest(const ShellCommand& gh, const std::string& output, Json& operation) {
  static const RE2 linked(R"((https://[^\s/]+/[^\s/]+/[^\s/]+/pull/(\d{1,9})))");
  static const RE2 named(R"([Pp]ull request \S*#(\d{1,9}))");
  const std::string action = ActionOnPullRequest(gh);
  if (action.empty()) return;
  int number = 0;
  if (std::string url; RE2::PartialMatch(output, linked, &url, &number)) {
    operation["pr"] = {{"number", number}, {"url", url}, {"action", action}};
  } else if (RE2::PartialMatch(output, named, &number)) {
    operation["pr"] = {{"number", number}, {"action", action}};
  }
}

}  // namespace

Json GitOperationIn(const std::string& command, const std::string& output) {
  static const RE2 may_have_one(R"(\b(commit|cherry-pick|push|merge|rebase|pr)\b)");
  Json operation = Json::object();
  if (output.empty() || !RE2::PartialMatch(command, may_have_one)) return operation;
  const ShellLine line = ParseShell(command);
  for (const ShellCommand& each : line.commands) {
    if (each.program == "gh") NotePullRequest(each, output, operation);
    const std::string verb = each.program == "git" ? each.subcommand.value_or("") : "";
    if (verb == "commit" || verb == "cherry-pick") NoteCommit(each, output, operation);
    if (verb == "push") NotePush(each, output, operation);
    if (verb == "merge" || verb == "rebase") NoteBranch(each, output, operation);
  }
  return operation;
}

}  // namespace modrail::mods::workspace
