#include "mods/agents/worktrees.hpp"

#include <set>

#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "mods/agents/git_worktree.hpp"
#include "mods/agents/worktree_fence.hpp"
#include "mods/agents/worktree_tools.hpp"
#include "mods/common/workplace.hpp"
#include "platform/files.hpp"

namespace modrail::mods::agents {
namespace {

// What a subagent knows during one opening.
struct Stay {
  std::optional<Worktree> worktree;
  bool has_ended = false;
};

// The subagents whose latest spawn has made a worktree.
using NewlyHoused = std::set<std::string>;

std::string KeyOfWorktree(const std::string& agent_id) { return "worktree/" + agent_id; }

bool HasWorktree(const Host& host, const std::string& type) {
  const std::optional<AgentDefinition> found = host.FindAgentType(type);
  return found && found->has_worktree == true;
}

Task<Result<void>> MakeWorktree(Host& host, std::string agent_id) {
  BOOST_OUTCOME_CO_TRY(std::optional<Worktree> worktree,
                       co_await WorktreeFromHooks(host, "agent-" + agent_id));
  if (!worktree) {
    BOOST_OUTCOME_CO_TRY(Worktree added, co_await AddWorktree(host, agent_id));
    worktree = std::move(added);
  }
  BOOST_OUTCOME_CO_TRY(co_await host.SetState(KeyOfWorktree(agent_id), ToJson(*worktree)));
  co_return Ok();
}

// An unused one went at the subagent's end. Without a new one it would go on in the project itself.
Task<bool> HasLostWorktree(Host& host, std::string agent_id) {
  const std::optional<Worktree> worktree = co_await NotedWorktree(host, KeyOfWorktree(agent_id));
  if (!worktree) co_return false;
  co_return !co_await IsFolderThere(host, worktree->path);
}

Task<AgentSpawn::Answer> SpawnInWorktree(const std::shared_ptr<NewlyHoused>& housed, Host& host,
                                         const AgentSpawn& event, Next<AgentSpawn> next) {
  bool is_wanted = HasWorktree(host, event.subagent_type) || event.isolation == "worktree";
  if (event.resumes) {
    housed->erase(*event.resumes);
    is_wanted = co_await HasLostWorktree(host, *event.resumes);
  }
  AgentSpawn::Answer answer = co_await next(event);
  // A mod may call `next` twice.
  if (!is_wanted || !answer.value || housed->contains(answer.value->agent_id)) co_return answer;
  const Result<void> made = co_await MakeWorktree(host, answer.value->agent_id);
  if (!made)
    co_return AgentSpawn::Deny("it needs a git worktree, and none could be made: " +
                               made.error().message);
  housed->insert(answer.value->agent_id);
  co_return answer;
}

Task<Observed> TakeWorktreeBack(const std::shared_ptr<NewlyHoused>& housed, Host& host,
                                const AgentWithdraw& event, Next<AgentWithdraw> next) {
  std::optional<Worktree> worktree;
  if (housed->erase(event.agent_id) != 0)
    worktree = co_await NotedWorktree(host, KeyOfWorktree(event.agent_id));
  if (worktree && worktree->is_of_hook()) {
    WorktreeRemove removal{worktree->path};
    co_await host.Announce(std::move(removal));
  } else if (worktree) {
    (void)co_await DiscardWorktree(host, *worktree);
  }
  co_return co_await next(event);
}

// Its parent may have removed the one that they shared, and a write would make a mere folder of it.
Task<> LeaveRemovedWorktree(Host& host) {
  if (!IsWithin(host.cwd(), PlaceOfWorktree(host, ""))) co_return;
  if (co_await IsFolderThere(host, host.cwd().native())) co_return;
  const std::filesystem::path root = Workplace::Of(host.session())->RootFor(host.session());
  (co_await host.ChangeDirectory(root)).value();
}

Task<Observed> EnterWorktree(const std::shared_ptr<Stay>& stay, Host& host,
                             const SessionOpen& event, Next<SessionOpen> next) {
  stay->worktree = co_await NotedWorktree(host, KeyOfWorktree(host.session().id));
  if (stay->worktree && !host.cwd().native().starts_with(stay->worktree->path))
    (co_await host.ChangeDirectory(stay->worktree->path)).value();
  const Observed answer = co_await next(event);
  if (stay->worktree) {
    (co_await FenceIn(host, stay->worktree->path)).value();
  } else {
    co_await LeaveRemovedWorktree(host);
    co_await ReviewFence(host);
  }
  co_return answer;
}

Task<Briefing> TellOfWorktree(const std::shared_ptr<Stay>& stay, Host&, const SubagentStart& event,
                              Next<SubagentStart> next) {
  Briefing briefing = co_await next(event);
  if (stay->worktree)
    briefing.context.push_back(Concat("You work in a git worktree of your own, ",
                                      stay->worktree->InWords(), ". Change files only there."));
  co_return briefing;
}

// One that goes on may have been given another worktree, of which its parent knows nothing.
Task<ToolOutcome> TellWhereItGoesOn(Host& host, const ToolCall& call, Next<ToolCall> next) {
  ToolOutcome outcome = co_await next(call);
  const std::string id =
      outcome.ok() ? StringMember(outcome.result->structured, "resumedAgentId") : "";
  if (id.empty()) co_return outcome;
  const std::optional<Worktree> worktree = co_await NotedWorktree(host, KeyOfWorktree(id));
  if (worktree)
    outcome.context.push_back(
        Concat("The subagent ", id, " goes on in the git worktree ", worktree->InWords(), "."));
  co_return outcome;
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

// A subagent that is only suspended still needs it.
Task<Observed> LeaveWorktree(const std::shared_ptr<Stay>& stay, Host& host,
                             const SessionClose& event, Next<SessionClose> next) {
  const Observed answer = co_await next(event);
  if (stay->worktree && stay->has_ended) (void)co_await RemoveIfUnused(host, *stay->worktree);
  co_return answer;
}

}  // namespace

void RegisterWorktrees(Registrar& on) {
  const auto housed = std::make_shared<NewlyHoused>();
  on.Event<AgentSpawn>(std::bind_front(SpawnInWorktree, housed));
  on.Event<AgentWithdraw>(std::bind_front(TakeWorktreeBack, housed));
  on.Event<ToolCall>({{"tool", "SendMessage"}}, TellWhereItGoesOn);
  RegisterFence(on);
  if (!on.session().agent) return RegisterWorktreeTools(on);
  const auto stay = std::make_shared<Stay>();
  on.Event<SessionOpen>(std::bind_front(EnterWorktree, stay));
  on.Event<SubagentStart>(std::bind_front(TellOfWorktree, stay));
  on.Event<TurnStart>(std::bind_front(NoteLongerStay, stay));
  on.Event<TurnComplete>(std::bind_front(NoteEndOfStay, stay));
  on.Event<SessionClose>(std::bind_front(LeaveWorktree, stay));
}

Task<std::string> WorktreeInWords(Host& host, std::string agent_id) {
  const std::optional<Worktree> worktree = co_await NotedWorktree(host, KeyOfWorktree(agent_id));
  if (!worktree || !co_await IsFolderThere(host, worktree->path)) co_return "";
  co_return Concat("\n\nIts work is in the git worktree ", worktree->InWords(), ".");
}

}  // namespace modrail::mods::agents
