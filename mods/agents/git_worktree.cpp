#include "mods/agents/git_worktree.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <set>

#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "mods/common/workplace.hpp"
#include "rules/worktrees.hpp"

namespace modrail::mods::agents {
namespace {

using ProgramWords = std::vector<std::string>;

enum class Deed {
  kLooks,
  kChanges,
  // These two are done outside a sandbox, whose mounts hide files and keep them from being removed.
  // So they must run nothing that an agent could have chosen, such as a filter of git's.
  kLooksAtAll,
  kRemoves,
};

bool IsSandboxed(const Host& host) {
  return Workplace::Of(host.session())->kind == environments::kSandbox;
}

std::string ProjectFolder(const Host& host) {
  return Workplace::Of(host.session())->RootFor(host.session());
}

Task<Result<ProcessOutput>> RunForWorktree(Host& host, ProgramWords words, Deed deed) {
  const bool goes_outside =
      IsSandboxed(host) && (deed == Deed::kLooksAtAll || deed == Deed::kRemoves);
  ProcessRun run{.argv = std::move(words),
                 .cwd = ProjectFolder(host),
                 .read_only = deed == Deed::kLooks || deed == Deed::kLooksAtAll,
                 .in_environment = !goes_outside};
  BOOST_OUTCOME_CO_TRY(ProcessOutput output, co_await host.Request(std::move(run)));
  if (output.exit_code != 0) co_return Error{ErrorCode::kRefused, Abbreviate(output.err, 500)};
  absl::StripAsciiWhitespace(&output.out);
  co_return std::move(output);
}

// No rule judges this, so it runs none of the repository's hooks.
Task<Result<ProcessOutput>> RunGitIn(Host& host, const std::string& folder, ProgramWords words,
                                     Deed deed) {
  words.insert(words.begin(), {"git", "--no-optional-locks", "-c", "core.hooksPath=/dev/null", "-c",
                               "core.fsmonitor=false", "-C", folder});
  return RunForWorktree(host, std::move(words), deed);
}

Task<Result<ProcessOutput>> CommitIn(Host& host, const std::string& folder) {
  return RunGitIn(host, folder, {"rev-parse", "--verify", "HEAD"}, Deed::kLooks);
}

Task<Result<ProcessOutput>> StatusIn(Host& host, const std::string& folder) {
  return RunGitIn(host, folder,
                  {"status", "--porcelain", "--ignored", "--untracked-files=normal",
                   "--ignore-submodules=none"},
                  Deed::kLooks);
}

// The branch of a worktree that somebody has removed stays behind, and may hold work.
Task<Result<std::string>> FreeBranchFor(Host& host, std::string name) {
  const std::string usual = "worktree-" + name;
  const ProgramWords question{"for-each-ref", "--format=%(refname:lstrip=2)",
                              Concat("refs/heads/", usual, "*")};
  BOOST_OUTCOME_CO_TRY(const ProcessOutput list,
                       co_await RunGitIn(host, host.cwd().native(), question, Deed::kLooks));
  const std::set<std::string> taken = absl::StrSplit(list.out, '\n');
  std::string branch = usual;
  for (int count = 2; taken.contains(branch); ++count) branch = Concat(usual, "-", count);
  co_return branch;
}

// Git reads a file that is as young as its index, and takes one that the sandbox hides for changed.
// Nobody works there yet, so a second later the index is as true as it was.
Task<Result<void>> AgeIndex(Host& host, std::string folder) {
  BOOST_OUTCOME_CO_TRY(const ProcessOutput status, co_await StatusIn(host, folder));
  if (status.out.empty()) co_return Ok();
  const ProgramWords question{"rev-parse", "--absolute-git-dir"};
  BOOST_OUTCOME_CO_TRY(const ProcessOutput git,
                       co_await RunGitIn(host, folder, question, Deed::kLooks));
  BOOST_OUTCOME_CO_TRY(co_await host.Sleep(std::chrono::milliseconds(1020)));
  const ProgramWords touch{"touch", "-c", git.out + "/index"};
  BOOST_OUTCOME_CO_TRY(co_await RunForWorktree(host, touch, Deed::kChanges));
  co_return Ok();
}

Task<bool> IsUntouched(Host& host, Worktree worktree) {
  const std::int64_t ms = worktree.made_ms.value_or(0);
  const std::string time = Concat("@", ms / 1000, ".", Concat(1000 + ms % 1000).substr(1));
  const ProgramWords search{"find", worktree.path, "-newerct", time, "-print", "-quit"};
  const Result<ProcessOutput> found = co_await RunForWorktree(host, search, Deed::kLooksAtAll);
  co_return found&& found.value().out.empty();
}

// Without --force git looks for changes once more, which may run a filter.
Task<Result<void>> RemoveByGit(Host& host, Worktree worktree, bool discards) {
  const std::string root = ProjectFolder(host);
  ProgramWords removal{"worktree", "remove", worktree.path};
  if (discards || IsSandboxed(host)) removal.emplace_back("--force");
  BOOST_OUTCOME_CO_TRY(co_await RunGitIn(host, root, removal, Deed::kRemoves));
  if (worktree.is_of_hook()) co_return Ok();
  ProgramWords deletion{"update-ref", "-d", "refs/heads/" + worktree.branch};
  // Then it is refused if the branch has moved on.
  if (!discards) deletion.push_back(worktree.base);
  BOOST_OUTCOME_CO_TRY(co_await RunGitIn(host, root, deletion, Deed::kChanges));
  co_return Ok();
}

}  // namespace

std::string Worktree::InWords() const {
  return branch.empty() ? path : Concat(path, ", on the branch ", branch);
}

Task<std::optional<Worktree>> NotedWorktree(Host& host, std::string key) {
  const Result<StateValue> noted = co_await host.GetState(std::move(key));
  if (!noted || noted.value().value.is_null()) co_return std::nullopt;
  const Result<Worktree> worktree = FromJson<Worktree>(noted.value().value);
  co_return worktree ? std::optional(worktree.value()) : std::nullopt;
}

std::filesystem::path PlaceOfWorktree(const Host& host, const std::string& name) {
  return std::filesystem::path(ProjectFolder(host)) / rules::kWorktreesFolder / name;
}

Task<bool> IsFolderThere(Host& host, std::string path) {
  FsStat question{.path = std::move(path), .in_environment = true};
  const auto found = co_await host.Request(std::move(question));
  co_return found&& found.value().kind == FileKind::kDir;
}

Task<Result<std::optional<Worktree>>> WorktreeFromHooks(Host& host, std::string name) {
  WorktreeCreate event{std::move(name)};
  const WorktreeCreate::Answer hooks = co_await host.Announce(std::move(event));
  if (hooks.block) co_return Error{ErrorCode::kRefused, *hooks.block};
  std::optional<Worktree> own;
  if (!hooks.worktree_path) co_return own;
  own = Worktree{(host.cwd() / *hooks.worktree_path).lexically_normal().native()};
  // Otherwise the agent would fall back on the project itself.
  if (co_await IsFolderThere(host, own->path)) co_return own;
  co_return Error{ErrorCode::kNotFound, "a hook has named " + own->path + ", which is no folder"};
}

Task<Result<Worktree>> AddWorktree(Host& host, std::string name) {
  BOOST_OUTCOME_CO_TRY(const ProcessOutput head, co_await CommitIn(host, host.cwd().native()));
  BOOST_OUTCOME_CO_TRY(std::string branch, co_await FreeBranchFor(host, name));
  Worktree worktree{PlaceOfWorktree(host, name).native(), std::move(branch), head.out};
  const std::string quoted = absl::StrReplaceAll(worktree.path, {{"'", R"('\'')"}});
  const Json input{{"command", Concat("git worktree add -q -b ", worktree.branch, " '", quoted,
                                      "' ", worktree.base)}};
  const ToolOutcome outcome = co_await host.CallTool("Bash", input);
  if (outcome.deny) co_return Error{ErrorCode::kRefused, *outcome.deny};
  if (!outcome.result || outcome.result->is_error)
    co_return Error{ErrorCode::kRefused, outcome.text()};
  if (!IsSandboxed(host)) co_return worktree;
  // The sandbox may have set it aside.
  if (!co_await IsFolderThere(host, worktree.path))
    co_return Error{ErrorCode::kRefused, outcome.text()};
  (void)co_await AgeIndex(host, worktree.path);
  BOOST_OUTCOME_CO_TRY(const std::int64_t now, co_await host.Now());
  worktree.made_ms = now;
  co_return worktree;
}

Task<Result<Worktree>> ListedWorktree(Host& host, std::string path) {
  const ProgramWords question{"worktree", "list", "--porcelain"};
  BOOST_OUTCOME_CO_TRY(const ProcessOutput list,
                       co_await RunGitIn(host, ProjectFolder(host), question, Deed::kLooks));
  // The first is the main checkout.
  const std::size_t start = list.out.find(Concat("\n\nworktree ", path, "\n"));
  if (start == std::string::npos || !co_await IsFolderThere(host, path))
    co_return Error{ErrorCode::kNotFound, path + " is no linked worktree of this repository"};
  const std::string entry = list.out.substr(start, list.out.find("\n\n", start + 1) - start) + "\n";
  constexpr std::string_view kBranch = "\nbranch refs/heads/";
  Worktree worktree{std::move(path)};
  if (const std::size_t at = entry.find(kBranch); at != std::string::npos) {
    worktree.branch = entry.substr(at + kBranch.size());
    worktree.branch.resize(worktree.branch.find('\n'));
  }
  co_return worktree;
}

Task<bool> IsUnused(Host& host, Worktree worktree) {
  if (worktree.is_of_hook()) co_return false;
  const Result<ProcessOutput> head = co_await CommitIn(host, worktree.path);
  if (!head || head.value().out != worktree.base) co_return false;
  const Result<ProcessOutput> status = co_await StatusIn(host, worktree.path);
  if (!status || !status.value().out.empty()) co_return false;
  if (status.value().err.empty() || !IsSandboxed(host)) co_return true;
  // Git complains of a hidden folder, in which an approved call may have worked.
  co_return co_await IsUntouched(host, std::move(worktree));
}

Task<Result<void>> DiscardWorktree(Host& host, Worktree worktree) {
  if (!worktree.is_of_hook() || !host.HasHandlers(WorktreeRemove::kName))
    co_return co_await RemoveByGit(host, std::move(worktree), /*discards=*/true);
  WorktreeRemove event{worktree.path};
  const WorktreeRemove::Answer hooks = co_await host.Announce(std::move(event));
  if (hooks.block) co_return Error{ErrorCode::kRefused, *hooks.block};
  co_return Ok();
}

Task<Result<void>> RemoveIfUnused(Host& host, Worktree worktree) {
  if (!co_await IsUnused(host, worktree)) co_return Error{ErrorCode::kRefused, "it may hold work"};
  co_return co_await RemoveByGit(host, std::move(worktree), /*discards=*/false);
}

}  // namespace modrail::mods::agents
