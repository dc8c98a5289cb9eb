#include "engine/src/agents/agents.hpp"

#include "engine/src/agents/spawning.hpp"
#include "engine/src/journal/effects.hpp"
#include "engine/src/run/opening.hpp"
#include "engine/src/session/gap.hpp"
#include "engine/src/session/suspension.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/task_news.hpp"

namespace modrail::engine {
namespace {

RunResult LostOutcome(const std::string& id, std::string_view why) {
  return Lost(
      id, RunStatus::kFailed,
      {ErrorCode::kOutcomeUnknown, Concat("Outcome unknown: the subagent had started, but ", why,
                                          ". Check what it did before you repeat it.")});
}

SessionOptions ChildOptions(const Leg& parent, const AgentSpawned& spawned) {
  const SessionSettings& settings = parent.state().settings;
  SessionOptions options{.id = spawned.agent_id,
                         .settings = {.model = spawned.model,
                                      .root = settings.root,
                                      .system_prompt = spawned.system_prompt,
                                      .effort = spawned.effort,
                                      .approval_timeout_ms = settings.approval_timeout_ms,
                                      .embedder = settings.embedder,
                                      .principal = settings.principal},
                         .mods = parent.given().mods};
  if (spawned.model == settings.model)
    options.settings.max_output_tokens = settings.max_output_tokens;
  if (const auto& on_agent_record = parent.given().subscriber.on_agent_record) {
    options.subscriber = {.on_record = std::bind_front(on_agent_record, spawned.agent_id),
                          .on_agent_record = on_agent_record};
  }
  return options;
}

// One leg of the subagent's session. An error means that it can be taken up again later.
Task<Result<RunResult>> WorkChild(ParentLink link) {
  Leg& parent = *link.leg;
  const std::string id = link.spawned.agent_id;
  const RunOrder order{RunStarted{link.spawned.prompt}};
  const std::int64_t run = link.spawned.run.value_or(1);
  SessionOptions options = ChildOptions(parent, link.spawned);
  auto opened = co_await OpenLeg(parent.given().runner, parent.jobs(), std::move(options),
                                 TakeUpAgents, std::move(link));
  if (!opened && opened.error().code == ErrorCode::kLogDamaged)
    co_return LostOutcome(id, "its session is damaged");
  BOOST_OUTCOME_CO_TRY(const auto child, std::move(opened));

  child->subagents().cancel_run = [&own = *child](std::string by) {
    own.run().Cancel({}, std::move(by));
  };
  parent.subagents().Attach(id, child->subagents());
  const bool has_begun = child->state().runs >= run;
  Result<RunResult> result = co_await RunAndClose(child, has_begun ? RunOrder() : order);
  parent.subagents().Detach(id);
  co_return result;
}

std::string NewsOfEnd(const AgentSpawned& spawned, const RunResult& result) {
  const char* mishap =
      result.status == RunStatus::kCancelled ? TaskNews::kKilled : TaskNews::kFailed;
  return TextOfNews(
      {.id = spawned.agent_id,
       .tool_use_id = spawned.tool_use_id.value_or(""),
       .status = result.status == RunStatus::kCompleted ? TaskNews::kCompleted : mishap,
       .summary = Concat("The subagent \"", spawned.description, "\" has ended",
                         result.error ? ": " + result.error->message : ""),
       .result = result.result});
}

// The news comes first, so that no crash or replay finds the subagent ended and the model untold.
void RecordEnd(Leg& parent, const AgentSpawned& spawned, RunResult result) {
  const SessionState& state = parent.state();
  const bool is_stopping =
      parent.run().is_closing() || (state.run_open() && state.run->progress.cancelling);
  if (spawned.background == true && !spawned.spawned_by && !is_stopping) {
    const std::string key = Key::OfSubagent(spawned.agent_id, spawned.key, "end");
    parent.journal().WriteOnce(
        key, PromptQueued{key, std::string(PromptQueued::kFromTask), NewsOfEnd(spawned, result)});
  }
  parent.journal().Write(AgentFinished{spawned.key, std::move(result)});
}

// Whatever becomes of the caller meanwhile, a subagent that has ended gets its record.
Task<> Attend(ParentLink link, std::optional<RunResult>& result) {
  const std::shared_ptr<Leg> parent = link.leg;
  const AgentSpawned spawned = link.spawned;
  auto worked = co_await WorkChild(std::move(link));
  if (!worked) {
    // A recorded result would be final. Stopping the parent lets a resume take the subagent up.
    if (worked.error().code != ErrorCode::kCancelled) parent->journal().Stop(worked.error());
    co_return;
  }
  result = std::move(worked).value();
  if (result->status != RunStatus::kSuspended) RecordEnd(*parent, spawned, *result);
}

ParentLink LinkAt(const kernel::Scope& scope, const AgentSpawned& spawned) {
  return {Leg::Of(scope).shared_from_this(), spawned, std::string(scope.origin()), scope.depth(),
          InRun(scope) && CanSuspend(scope)};
}

// Writes the subagent's result, or gives why it was suspended.
Task<std::optional<RunSuspended>> WorkAgent(ParentLink link) {
  Leg& leg = *link.leg;
  const AgentSpawned& spawned = link.spawned;
  if (spawned.parent_id != leg.info().id) {
    RecordEnd(leg, spawned,
              LostOutcome(spawned.agent_id, "this session was forked before it finished"));
    co_return std::nullopt;
  }
  // The parent's log must name the subagent before that does anything, or a crash would lose it.
  if (!co_await leg.journal().Commit()) co_return std::nullopt;
  std::optional<RunResult> result;
  co_await Job::Join({Job::Start(leg.executor(), Attend(link, result))});
  if (!result || result->status != RunStatus::kSuspended) co_return std::nullopt;
  co_return RunSuspended{*result->error};
}

Task<> PerformAgent(const kernel::Scope& scope, const AgentSpawned& spawned) {
  if (auto suspension = co_await WorkAgent(LinkAt(scope, spawned)))
    co_await Leg::Of(scope).run().Suspend(std::move(*suspension));
}

std::string KeyOfAttempt(const Leg& leg, const AgentSpawned& spawned, int attempt) {
  // A replay does not start one whose own record is an input.
  const bool is_input = Key(spawned.key).kind() == Key::Kind::kSubagent;
  return Concat(is_input ? "agent" : "work", ShortDigest({spawned.key}), "/", leg.state().openings,
                "-", attempt);
}

// In a replay its end may have been played already, since that is an input.
bool NeedsAttempt(Leg& leg, const AgentState& agent) {
  const Subagents::Background& job = leg.subagents().background()[agent.spawned.key];
  if (job.is_at_work) return false;
  return !agent.result ||
         leg.driver().Asks(KeyOfAttempt(leg, agent.spawned, job.attempts + 1), false);
}

// Each attempt is an effect, so that a replay knows when it ended, and whether by a suspension.
Task<std::optional<RunSuspended>> AttemptInBackground(ParentLink link, int attempt) {
  Leg& leg = *link.leg;
  const auto at_work = leg.subagents().Enter(link.spawned.agent_id);
  const auto work = [&link]() -> Task<Result<Json>> {
    const std::optional<RunSuspended> suspension = co_await WorkAgent(link);
    co_return suspension ? ToJson(*suspension) : Json();
  };
  const std::string key = KeyOfAttempt(leg, link.spawned, attempt);
  const Result<Json> ended = co_await PerformEffect(
      leg.journal(), leg.Station(key), {"agent.work", link.spawned.agent_id, true, work});
  if (!ended || !ended.value().is_object()) co_return std::nullopt;
  auto suspension = FromJson<RunSuspended>(ended.value());
  co_return suspension ? std::optional(std::move(suspension).value()) : std::nullopt;
}

// The gap is held until the attempt is over.
void WorkInBackground(ParentLink link, Gap gap) {
  const std::shared_ptr<Leg> leg = link.leg;
  Subagents::Background& agent = leg->subagents().background()[link.spawned.key];
  agent = {.attempts = agent.attempts + 1, .is_at_work = true};
  const auto attend = [](ParentLink own_link, Subagents::Background& own) -> Task<> {
    own.suspension =
        co_await own_link.leg->work().Supervise(AttemptInBackground(own_link, own.attempts));
  };
  const auto hold = std::make_shared<Gap>(std::move(gap));
  Job::Start(leg->executor(), attend(std::move(link), agent), [leg, hold, &agent] {
    *hold = {};
    agent.is_at_work = false;
    leg->run().Announce();
  });
}

// Makes the run wait for a subagent that is about to start, or if there is none, the next run.
std::shared_ptr<void> KeepTurn(Leg& leg, const std::string& key) {
  struct Holds {
    std::shared_ptr<Leg> leg;
    std::shared_ptr<void> run;
    std::shared_ptr<void> gap;
  };
  return std::make_shared<Holds>(Holds{leg.shared_from_this(),
                                       leg.subagents().KeepRun([&leg] { leg.run().Announce(); }),
                                       leg.run().is_running() ? nullptr : leg.run().Hold(key)});
}

// Whether one in the background can start at once: beside a run, or beside others between two runs.
bool HasCompany(Leg& leg) {
  const SessionState& state = leg.state();
  if (leg.run().is_closing()) return false;
  if (!leg.run().is_running()) return leg.subagents().is_keeping_run();
  return state.run_open() && !state.run->progress.cancelling;
}

// Between turns it works under the limits of the last run.
Task<Result<Gap>> AwaitRoomForAgent(kernel::Scope scope, Asker asker) {
  Leg& leg = Leg::Of(scope);
  if (InRun(scope)) co_return Gap();
  const bool starts = asker == Asker::kStartingMod;
  if (starts && leg.LeavesBackground() && !leg.run().is_closing()) co_return Gap();
  if (starts) {
    BOOST_OUTCOME_CO_TRY(const Json joins,
                         co_await Remember(leg.journal(), scope.Extended("/joins"), "agent.joins",
                                           nullptr, HasCompany(leg)));
    if (joins == true) co_return Gap{KeepTurn(leg, scope.key())};
  }
  if (leg.info().edition < 2 || leg.parent() || (!starts && !leg.state().run))
    co_return Error{ErrorCode::kRefused, "a subagent can only work within a run, or after one"};
  BOOST_OUTCOME_CO_TRY(Gap gap, co_await AwaitGap(scope, "start a subagent", IfTurnRuns::kWait));
  if (starts && !leg.run().is_running()) gap.hold = KeepTurn(leg, scope.key());
  co_return gap;
}

// Sees to it that the state has a subagent at the scope's key.
Task<Result<Gap>> SpawnOnce(kernel::Scope scope, AgentRequest request, Asker asker,
                            std::optional<Continuation> continuation = {}) {
  Leg& leg = Leg::Of(scope);
  if (const auto refusal = leg.driver().RefuseInBacktest(scope, "a subagent")) co_return *refusal;
  BOOST_OUTCOME_CO_TRY(Gap gap, co_await AwaitRoomForAgent(scope, asker));
  if (leg.SharesMods()) leg.journal().NumberFamily();
  if (!leg.state().agents.contains(scope.key())) {
    BOOST_OUTCOME_CO_TRY(co_await Spawn(scope, std::move(request), asker, continuation));
  }
  leg.journal().Claim(scope.key());
  if (const auto& failure = leg.journal().failure()) co_return *failure;
  co_return gap;
}

// After a resume the run has taken it up already, unless it was started between turns.
void SetToWork(const kernel::Scope& scope, Gap gap) {
  Leg& leg = Leg::Of(scope);
  const AgentState& agent = leg.state().agents.at(scope.key());
  if (leg.subagents().background()[scope.key()].attempts == 0 && NeedsAttempt(leg, agent))
    WorkInBackground(LinkAt(scope, agent.spawned), std::move(gap));
}

Task<> CancelAgent(Leg& leg, std::string id, std::string by) {
  co_await leg.subagents().AwaitStored(id);
  if (const Subagents* agent = leg.subagents().Find(id)) agent->cancel_run(std::move(by));
}

// Of one that has gone on after its end, the latest run.
const AgentState* FindAgent(const SessionState& state, const std::string& id) {
  const AgentState* latest = nullptr;
  for (const auto& [key, agent] : state.agents) {
    if (agent.spawned.agent_id == id &&
        (latest == nullptr || agent.spawned.run > latest->spawned.run))
      latest = &agent;
  }
  return latest;
}

}  // namespace

Task<Result<SpawnedAgent>> StartAgent(kernel::Scope scope, AgentRequest request) {
  Leg& leg = Leg::Of(scope);
  BOOST_OUTCOME_CO_TRY(Gap gap, co_await SpawnOnce(scope, std::move(request), Asker::kStartingMod));
  const AgentSpawned spawned = leg.state().agents.at(scope.key()).spawned;
  SetToWork(scope, std::move(gap));
  co_return SpawnedAgent{spawned.agent_id, spawned.model};
}

Task<Result<void>> ContinueAgent(kernel::Scope scope, AgentRequest request, Asker asker,
                                 Continuation continuation) {
  request.background = true;
  BOOST_OUTCOME_CO_TRY(Gap gap, co_await SpawnOnce(scope, std::move(request), asker, continuation));
  Leg::Of(scope).subagents().ForgetCost(continuation.agent_id);
  SetToWork(scope, std::move(gap));
  co_return Ok();
}

// A replay takes the cancel from the subagent's own log.
Task<Result<void>> StopAgent(kernel::Scope scope, std::string agent) {
  Leg& leg = Leg::Of(scope);
  if (const auto refusal = leg.driver().RefuseInBacktest(scope, "a cancel")) co_return *refusal;
  if (IsAhead(scope)) co_await Abandon();
  const std::string id = leg.subagents().IdOf(agent);
  const bool is_at_work =
      id != leg.info().id &&
      std::ranges::any_of(leg.subagents().Describe(), [&id](const AgentInfo& each) {
        return each.id == id && each.status == EnumName(RunStatus::kRunning);
      });
  BOOST_OUTCOME_CO_TRY(const Json found,
                       co_await Remember(leg.journal(), scope, "agent.stop", agent, is_at_work));
  if (found != true)
    co_return Error{ErrorCode::kNotFound,
                    Concat("no subagent \"", Abbreviate(agent, 140), "\" is at work")};
  co_await leg.driver().Oversee(CancelAgent(leg, id, std::string(scope.origin())));
  co_return Ok();
}

bool IsCutOff(const Leg& leg) {
  if (leg.state().run && leg.state().run->progress.cancelling) return true;
  const std::optional<RunEnded>& ending = leg.subagents().ending;
  const ErrorCode code = ending && ending->error ? ending->error->code : ErrorCode::kInternal;
  return code == ErrorCode::kMaxTurns || code == ErrorCode::kMaxCost || code == ErrorCode::kMaxTime;
}

Task<Result<RunResult>> AwaitAgent(kernel::Scope scope, std::string agent_id) {
  Leg& leg = Leg::Of(scope);
  const auto& background = leg.subagents().background();
  const AgentState* agent = FindAgent(leg.state(), agent_id);
  const auto own = agent == nullptr ? background.end() : background.find(agent->spawned.key);
  if (own != background.end()) {
    while (own->second.is_at_work) co_await leg.run().AwaitChange();
    if (own->second.suspension && InRun(scope) && CanSuspend(scope))
      co_await leg.run().Suspend(*own->second.suspension);
    agent = FindAgent(leg.state(), agent_id);
  }
  if (agent != nullptr && agent->result) co_return *agent->result;
  co_return Error{ErrorCode::kNotFound, Concat("no subagent \"", Abbreviate(agent_id, 140),
                                               "\" of this run is at work or has ended")};
}

void TakeUpAgents(Leg& leg) {
  for (auto& [key, agent] : leg.subagents().background()) agent.suspension.reset();
  std::vector<ParentLink> links;
  for (const auto& [key, agent] : leg.state().agents) {
    if (agent.spawned.background != true || !NeedsAttempt(leg, agent)) continue;
    links.push_back(LinkAt(leg.Station(key), agent.spawned));
    if (agent.spawned.spawned_by) links.back().spawned_by = *agent.spawned.spawned_by;
  }
  for (ParentLink& link : links) WorkInBackground(std::move(link), {});
}

Task<Result<RunResult>> RunAgent(kernel::Scope scope, AgentRequest request) {
  Leg& leg = Leg::Of(scope);
  const auto& agents = leg.state().agents;
  const Asker asker = request.background ? Asker::kModel : Asker::kWaitingMod;
  BOOST_OUTCOME_CO_TRY(Gap gap, co_await SpawnOnce(scope, std::move(request), asker));
  const AgentSpawned spawned = agents.at(scope.key()).spawned;
  if (spawned.background == true) {
    SetToWork(scope, std::move(gap));
    co_return RunResult{
        .session_id = spawned.agent_id, .status = RunStatus::kRunning, .model = spawned.model};
  }
  if (!agents.at(scope.key()).result) {
    const auto at_work = leg.subagents().Enter(spawned.agent_id);
    // Its start is the record that Spawn wrote, perhaps in an earlier leg.
    BOOST_OUTCOME_CO_TRY(
        co_await leg.journal().Perform(scope.key(), {}, PerformAgent(scope, spawned)));
  }
  const auto found = agents.find(scope.key());
  if (found == agents.end() || !found->second.result)
    co_return leg.journal().failure().value_or(Error{ErrorCode::kCancelled, "cancelled"});
  RunResult result = *found->second.result;
  result.model = spawned.model;
  co_return result;
}

}  // namespace modrail::engine
