#include "mods/agents/worktrees.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"

namespace modrail::mods::agents {
namespace {

struct Worktree {
  std::string path;
  std::string branch;
  std::string base;  // The commit that it began with. Both are empty if a hook has made it.
  MODRAIL_FIELDS(Worktree, path, branch, base)

  std::string InWords() const {
    return branch.empty() ? path : Concat(path, ", on the branch ", branch);
  }
};

// What a subagent knows during one opening.
struct Stay {
  std::optional<Worktree> worktree;
  bool has_ended = false;
};

// By a session's id and a call's, the subagents whose worktrees were made during that call.
struct MadeWorktrees {
  std::map<std::pair<std::string, std::string>, std::string> agents;
};

std::string KeyOfWorktree(const std::string& agent_id) { return "worktree/" + agent_id; }

Task<std::optional<Worktree>> FindWorktree(Host& host, std::string agent_id) {
  const Result<StateValue> noted = co_await host.GetState(KeyOfWorktree(agent_id));
  if (!noted || noted.value().value.is_null()) co_return std::nullopt;
  const Result<Worktree> worktree = FromJson<Worktree>(noted.value().value);
  co_return worktree ? std::optional(worktree.value()) : std::nullopt;
}

// Gives what git printed. No rule judges this, so it runs none of the repository's hooks.
Task<Result<std::string>> RunGitIn(Host& host, std::string folder, std::vector<std::string> words,
                                   bool only_looks) {
  ProcessRun run{
      .argv = {"git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-C", folder},
      .cwd = host.session().root.native(),
      .read_only = only_looks,
      .in_environment = true};
  run.argv.insert(run.argv.end(), words.begin(), words.end());
  BOOST_OUTCOME_CO_TRY(ProcessOutput output, co_await host.Request(std::move(run)));
  if (output.exit_code != 0) co_return Error{ErrorCode::kRefused, Abbreviate(output.err, 500)};
  absl::StripAsciiWhitespace(&output.out);
  co_return std::move(output.out);
}

Task<Result<std::string>> CommitIn(Host& host, std::string folder) {
  return RunGitIn(host, std::move(folder), {"rev-parse", "--verify", "HEAD"}, /*only_looks=*/true);
}

// It is a call of Bash, since it writes a copy of the project: the rules and the mode have a say.
Task<Result<void>> MakeWorktree(Host& host, std::string agent_id) {
  const WorktreeCreate::Answer hooks = co_await host.Announce(WorktreeCreate{"agent-" + agent_id});
  if (hooks.block) co_return Error{ErrorCode::kRefused, *hooks.block};
  if (hooks.worktree_path) {
    const Worktree own{(host.cwd() / *hooks.worktree_path).lexically_normal().native()};
    // Otherwise the subagent would fall back on the project itself.
    const auto found = co_await host.Request(FsStat{.path = own.path, .in_environment = true});
    if (!found || found.value().kind != FileKind::kDir)
      co_return Error{ErrorCode::kNotFound,
                      "a hook has named " + own.path + ", which is no folder"};
    BOOST_OUTCOME_CO_TRY(co_await host.SetState(KeyOfWorktree(agent_id), ToJson(own)));
    co_return Ok();
  }
  Worktree worktree{(host.session().root / ".claude/worktrees" / agent_id).native(),
                    "worktree-" + agent_id};
  BOOST_OUTCOME_CO_TRY(worktree.base, co_await CommitIn(host, host.cwd().native()));
  const std::string quoted = absl::StrReplaceAll(worktree.path, {{"'", R"('\'')"}});
  const Json input{{"command", Concat("git worktree add -q -b ", worktree.branch, " '", quoted,
                                      "' ", worktree.base)}};
  const ToolOutcome outcome = co_await host.CallTool("Bash", input);
  if (outcome.deny) co_return Error{ErrorCode::kRefused, *outcome.deny};
  if (!outcome.result || outcome.result->is_error)
    co_return Error{ErrorCode::kRefused, outcome.text()};
  BOOST_OUTCOME_CO_TRY(co_await host.SetState(KeyOfWorktree(agent_id), ToJson(worktree)));
  co_return Ok();
}

// An unused one went at the subagent's end. Without a new one it would go on in the project itself.
Task<bool> HasLostWorktree(Host& host, std::string agent_id) {
  const std::optional<Worktree> worktree = co_await FindWorktree(host, std::move(agent_id));
  if (!worktree) co_return false;
  const auto found = co_await host.Request(FsStat{.path = worktree->path, .in_environment = true});
  co_return !found || found.value().kind != FileKind::kDir;
}

Task<AgentSpawn::Answer> SpawnInWorktree(Host& host, const AgentSpawn& event,
                                         Next<AgentSpawn> next) {
  bool is_wanted = HasWorktree(host, event.subagent_type) ||
                   host.session().Shared<CallsForWorktrees>()->ids.contains(
                       {host.session().id, event.tool_use_id});
  if (event.resumes) is_wanted = co_await HasLostWorktree(host, *event.resumes);
  AgentSpawn::Answer answer = co_await next(event);
  if (!is_wanted || !answer.value) co_return answer;
  const Result<void> made = co_await MakeWorktree(host, answer.value->agent_id);
  if (!made)
    co_return AgentSpawn::Deny("it needs a git worktree, and none could be made: " +
                               made.error().message);
  host.session().Shared<MadeWorktrees>()->agents[{host.session().id, event.tool_use_id}] =
      answer.value->agent_id;
  co_return answer;
}

Task<Observed> EnterWorktree(const std::shared_ptr<Stay>& stay, Host& host,
                             const SessionOpen& event, Next<SessionOpen> next) {
  stay->worktree = co_await FindWorktree(host, host.session().id);
  if (stay->worktree && !host.cwd().native().starts_with(stay->worktree->path))
    (co_await host.ChangeDirectory(stay->worktree->path)).value();
  co_return co_await next(event);
}

Task<Briefing> TellOfWorktree(const std::shared_ptr<Stay>& stay, Host&, const SubagentStart& event,
                              Next<SubagentStart> next) {
  Briefing briefing = co_await next(event);
  if (stay->worktree)
    briefing.context.push_back(Concat("You work in a git worktree of your own, ",
                                      stay->worktree->InWords(), ". Change files only there."));
  co_return briefing;
}

Task<TurnComplete::Answer> NoteEndOfStay(const std::shared_ptr<Stay>& stay, Host&,
                                         const TurnComplete& event, Next<TurnComplete> next) {
  stay->has_ended = true;
  co_return co_await next(event);
}

// A prompt that a mod queues at the end keeps the run going.
Task<Observed> NoteLongerStay(const std::shared_ptr<Stay>& stay, Host&, const TurnStart& event,
                              Next<TurnStart> next) {
  stay->has_ended = false;
  co_return co_await next(event);
}

// Without --force, git removes no worktree that has changed or new files, unless it ignores them.
Task<Result<void>> RemoveIfUnused(Host& host, Worktree worktree) {
  BOOST_OUTCOME_CO_TRY(const std::string commit, co_await CommitIn(host, worktree.path));
  if (commit != worktree.base) co_return Ok();
  const std::vector<std::string> listing{"ls-files", "--others", "--directory",
                                         "--no-empty-directory"};
  BOOST_OUTCOME_CO_TRY(const std::string new_files,
                       co_await RunGitIn(host, worktree.path, listing, /*only_looks=*/true));
  if (!new_files.empty()) co_return Ok();
  const std::string root = host.session().root.native();
  const std::vector<std::string> removal{"worktree", "remove", worktree.path};
  BOOST_OUTCOME_CO_TRY(co_await RunGitIn(host, root, removal, /*only_looks=*/false));
  // This too is refused if the branch has moved on.
  const std::vector<std::string> deletion{"update-ref", "-d", "refs/heads/" + worktree.branch,
                                          worktree.base};
  BOOST_OUTCOME_CO_TRY(co_await RunGitIn(host, root, deletion, /*only_looks=*/false));
  co_return Ok();
}

// A subagent that is only suspended still needs it.
Task<Observed> LeaveWorktree(const std::shared_ptr<Stay>& stay, Host& host,
                             const SessionClose& event, Next<SessionClose> next) {
  const Observed answer = co_await next(event);
  if (stay->worktree && stay->has_ended) (void)co_await RemoveIfUnused(host, *stay->worktree);
  co_return answer;
}

}  // namespace

void RegisterWorktrees(Registrar& on) {
  on.Event<AgentSpawn>(SpawnInWorktree);
  if (!on.session().agent) return;
  const auto stay = std::make_shared<Stay>();
  on.Event<SessionOpen>(std::bind_front(EnterWorktree, stay));
  on.Event<SubagentStart>(std::bind_front(TellOfWorktree, stay));
  on.Event<TurnStart>(std::bind_front(NoteLongerStay, stay));
  on.Event<TurnComplete>(std::bind_front(NoteEndOfStay, stay));
  on.Event<SessionClose>(std::bind_front(LeaveWorktree, stay));
}

Task<> SettleWorktree(Host& host, std::string tool_use_id, bool has_started) {
  const auto made = host.session().Shared<MadeWorktrees>()->agents.extract(
      std::pair(host.session().id, std::move(tool_use_id)));
  if (made.empty() || has_started) co_return;
  const std::optional<Worktree> worktree = co_await FindWorktree(host, made.mapped());
  if (worktree) (void)co_await RemoveIfUnused(host, *worktree);
}

bool HasWorktree(const Host& host, const std::string& type) {
  const std::optional<AgentDefinition> found = host.FindAgentType(type);
  return found && found->has_worktree == true;
}

Task<std::string> WorktreeInWords(Host& host, std::string agent_id) {
  const std::optional<Worktree> worktree = co_await FindWorktree(host, std::move(agent_id));
  if (!worktree || !co_await CommitIn(host, worktree->path)) co_return "";
  co_return Concat("\n\nIts work is in the git worktree ", worktree->InWords(), ".");
}

}  // namespace modrail::mods::agents
