#include "engine/src/agents/agents.hpp"

#include "engine/src/journal/effects.hpp"
#include "engine/src/loop/limits.hpp"
#include "engine/src/run/opening.hpp"
#include "engine/src/session/gap.hpp"
#include "engine/src/session/model_names.hpp"
#include "engine/src/session/suspension.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

int Generation(const Leg& leg) { return leg.parent() ? 1 + Generation(*leg.parent()->leg) : 0; }

Result<const AgentDefinition*> FindDefinition(const Wiring& wiring, const std::string& type) {
  if (const auto found = wiring.agents.find(type); found != wiring.agents.end())
    return &found->second;
  // A script's types are called "MOD:NAME", and NAME will do while it fits only one.
  const auto fits = [&](const auto& each) { return each.first.ends_with(":" + type); };
  if (std::ranges::count_if(wiring.agents, fits) == 1)
    return &std::ranges::find_if(wiring.agents, fits)->second;
  std::string types;
  for (const auto& [name, definition] : wiring.agents) {
    if (!definition.description.empty()) types += (types.empty() ? "" : ", ") + name;
  }
  return Error{ErrorCode::kNotFound,
               Concat("there is no type of agent called \"", Abbreviate(type, 100),
                      "\"; the types are: ", types.empty() ? "none" : types)};
}

// Each part comes from the first that has it: the definition, the role it names, the role
// "subagent".
ModelRole ChooseModel(const Leg& leg, const AgentDefinition& definition,
                      const std::string& choice) {
  const SessionSettings& parent = leg.state().settings;
  ModelRole chosen{.effort = definition.effort, .prompt = definition.prompt};
  if (choice == "inherit") chosen.model = parent.model;
  if (choice.find('/') != std::string::npos) chosen.model = choice;
  if (const auto meant = FindClaudesModel(parent, choice);
      meant && !leg.wiring().Role(choice).model)
    chosen.model = meant;
  for (const ModelRole& role : {leg.wiring().Role(choice), leg.wiring().Role("subagent")}) {
    if (!chosen.model) chosen.model = role.model;
    if (!chosen.effort) chosen.effort = role.effort;
    if (!chosen.prompt) chosen.prompt = role.prompt;
  }
  if (!chosen.model) chosen.model = parent.model;
  if (!chosen.effort && chosen.model == parent.model) chosen.effort = parent.effort;
  return chosen;
}

Result<void> CheckRoom(const Leg& leg) {
  if (const int depth_max = leg.runner().agent_depth_max; Generation(leg) >= depth_max)
    return Error{ErrorCode::kRefused, Concat("subagents may be nested ", depth_max,
                                             " deep at most; do this work yourself")};
  if (leg.root().subagents().CountAtWork() < kLiveAgentsMax) return Ok();
  return Error{ErrorCode::kRefused,
               Concat(kLiveAgentsMax, " subagents are at work already; wait for them")};
}

// This goes by the keys and the prices that there are today.
Task<Result<void>> CheckCanServe(const Leg& leg, const AgentDefinition& definition,
                                 std::string model) {
  if (!definition.guards) {
    BOOST_OUTCOME_CO_TRY(CheckPriced(leg.wiring(), leg.root().state().settings.limits, model));
  }
  co_return co_await leg.wiring().CheckModel(std::move(model));
}

// A replay takes its word from the record, or else has it that the subagent could be served.
Task<Result<void>> AskCanServe(kernel::Scope scope, AgentDefinition definition, std::string model) {
  const Leg& leg = Leg::Of(scope);
  if (!leg.driver().SharesMods(leg.SharesMods())) {
    std::optional<Result<void>> checked;
    co_await leg.driver().Oversee(StoreResult(CheckCanServe(leg, definition, model), checked));
    co_return checked.value_or(Ok());
  }
  const auto check = [&]() -> Task<Result<Json>> {
    BOOST_OUTCOME_CO_TRY(co_await CheckCanServe(leg, definition, model));
    co_return Json(true);
  };
  BOOST_OUTCOME_CO_TRY(co_await PerformEffect(leg.journal(), scope.Extended("/check"),
                                              {"agent.check", model, true, check}));
  co_return Ok();
}

// All but the key and the ids.
Task<Result<AgentSpawned>> Plan(kernel::Scope scope, const AgentSpawn& event) {
  const Leg& leg = Leg::Of(scope);
  BOOST_OUTCOME_CO_TRY(CheckPrompt(event.prompt));
  BOOST_OUTCOME_CO_TRY(const AgentDefinition* found,
                       FindDefinition(leg.wiring(), event.subagent_type));
  const AgentDefinition definition = *found;
  const ModelRole chosen =
      ChooseModel(leg, definition, event.model.value_or(definition.model.value_or("")));
  BOOST_OUTCOME_CO_TRY(co_await AskCanServe(scope, definition, *chosen.model));
  co_return AgentSpawned{.type = definition.name,
                         .description = event.description,
                         .prompt = event.prompt,
                         .model = *chosen.model,
                         .effort = chosen.effort,
                         .system_prompt = chosen.prompt,
                         .tools = definition.tools,
                         .disallowed_tools = definition.disallowed_tools,
                         .max_turns = definition.max_turns,
                         .guards = definition.guards};
}

Task<Result<void>> Spawn(kernel::Scope scope, AgentRequest request, bool in_background) {
  Leg& leg = Leg::Of(scope);
  const std::string id = "sub-" + ShortDigest({leg.info().id, scope.key()});
  const auto plan = std::make_shared<std::optional<AgentSpawned>>();
  const auto bottom = [id, plan, effort = request.effort](
                          kernel::Scope beneath,
                          const AgentSpawn& event) -> Task<AgentSpawn::Answer> {
    auto planned = co_await Plan(std::move(beneath), event);
    if (!planned) co_return AgentSpawn::Deny(planned.error().message);
    *plan = std::move(planned).value();
    if (effort) (*plan)->effort = effort;
    co_return AgentSpawn::Answer{SpawnedAgent{id, (*plan)->model}};
  };
  const auto [answer, trace] = co_await kernel::Raise(
      scope,
      AgentSpawn{std::string(scope.origin()), std::move(request.type), std::move(request.prompt),
                 std::move(request.description), std::move(request.model),
                 leg.state().settings.model, scope.subject()},
      bottom);
  if (answer.deny) co_return Error{ErrorCode::kRefused, *answer.deny};
  if (!*plan)
    co_return Error{ErrorCode::kRefused, "mod \"" + AnsweredBy(trace) + "\" started no agent"};
  AgentSpawned& spawned = **plan;
  // No limit may switch a guard off, and a call that is looked at ahead needs its guards too.
  if (!spawned.guards) {
    if (IsAhead(scope)) co_await Abandon();
    BOOST_OUTCOME_CO_TRY(CheckRoom(leg));
  }
  spawned.key = scope.key();
  spawned.agent_id = id;
  spawned.parent_id = leg.info().id;
  if (!scope.subject().empty()) spawned.tool_use_id = scope.subject();
  if (in_background) spawned.background = true;
  leg.journal().Write(std::move(spawned));
  co_return Ok();
}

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
  SessionOptions options = ChildOptions(parent, link.spawned);
  auto opened = co_await OpenLeg(parent.given().runner, parent.jobs(), std::move(options),
                                 TakeUpAgents, std::move(link));
  if (!opened && opened.error().code == ErrorCode::kLogDamaged)
    co_return LostOutcome(id, "its session is damaged");
  BOOST_OUTCOME_CO_TRY(const auto child, std::move(opened));

  parent.subagents().Attach(id, child->subagents());
  Result<RunResult> result = co_await RunAndClose(child, child->state().run ? RunOrder() : order);
  parent.subagents().Detach(id);
  co_return result;
}

// Whatever becomes of the caller meanwhile, a subagent that has ended gets its record.
Task<> Attend(ParentLink link, std::optional<RunResult>& result) {
  const std::shared_ptr<Leg> parent = link.leg;
  const std::string key = link.spawned.key;
  auto worked = co_await WorkChild(std::move(link));
  if (!worked) {
    // A recorded result would be final. Stopping the parent lets a resume take the subagent up.
    if (worked.error().code != ErrorCode::kCancelled) parent->journal().Stop(worked.error());
    co_return;
  }
  result = std::move(worked).value();
  if (result->status != RunStatus::kSuspended) parent->journal().Write(AgentFinished{key, *result});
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
    leg.journal().Write(AgentFinished{
        spawned.key, LostOutcome(spawned.agent_id, "this session was forked before it finished")});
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

// Each attempt is an effect, so that a replay knows when it ended, and whether by a suspension.
Task<std::optional<RunSuspended>> AttemptInBackground(ParentLink link, int attempt) {
  Leg& leg = *link.leg;
  const auto at_work = leg.subagents().Enter(link.spawned.agent_id);
  const auto work = [&link]() -> Task<Result<Json>> {
    const std::optional<RunSuspended> suspension = co_await WorkAgent(link);
    co_return suspension ? ToJson(*suspension) : Json();
  };
  const std::string key = Concat(link.spawned.key, "/work", leg.state().openings, "-", attempt);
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

// Between turns it works under the limits of the last run.
Task<Result<Gap>> AwaitRoomForAgent(kernel::Scope scope) {
  const Leg& leg = Leg::Of(scope);
  if (InRun(scope)) co_return Gap();
  if (leg.info().edition < 2 || leg.parent() || !leg.state().run)
    co_return Error{ErrorCode::kRefused, "a subagent can only work within a run, or after one"};
  co_return co_await AwaitGap(scope, "start a subagent", IfTurnRuns::kWait);
}

// Sees to it that the state has a subagent at the scope's key.
Task<Result<Gap>> SpawnOnce(kernel::Scope scope, AgentRequest request, bool in_background) {
  Leg& leg = Leg::Of(scope);
  if (const auto refusal = leg.driver().RefuseInBacktest(scope, "a subagent")) co_return *refusal;
  BOOST_OUTCOME_CO_TRY(Gap gap, co_await AwaitRoomForAgent(scope));
  if (leg.SharesMods()) leg.journal().NumberFamily();
  if (!leg.state().agents.contains(scope.key())) {
    BOOST_OUTCOME_CO_TRY(co_await Spawn(scope, std::move(request), in_background));
  }
  leg.journal().Claim(scope.key());
  if (const auto& failure = leg.journal().failure()) co_return *failure;
  co_return gap;
}

const AgentState* FindAgent(const SessionState& state, const std::string& id) {
  for (const auto& [key, agent] : state.agents) {
    if (agent.spawned.agent_id == id) return &agent;
  }
  return nullptr;
}

}  // namespace

Task<Result<SpawnedAgent>> StartAgent(kernel::Scope scope, AgentRequest request) {
  Leg& leg = Leg::Of(scope);
  BOOST_OUTCOME_CO_TRY(Gap gap, co_await SpawnOnce(scope, std::move(request), true));
  const AgentState agent = leg.state().agents.at(scope.key());
  // After a resume the run has taken it up already, unless it was started between turns.
  if (!agent.result && !leg.subagents().background().contains(scope.key()))
    WorkInBackground(LinkAt(scope, agent.spawned), std::move(gap));
  co_return SpawnedAgent{agent.spawned.agent_id, agent.spawned.model};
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
    if (agent.spawned.background != true || agent.result) continue;
    const kernel::Scope scope = leg.Station(key);
    if (!InRun(scope) || leg.subagents().background()[key].is_at_work) continue;
    links.push_back(LinkAt(scope, agent.spawned));
    if (const auto handler = Key(key).handler()) links.back().spawned_by = handler->mod;
  }
  for (ParentLink& link : links) WorkInBackground(std::move(link), {});
}

Task<Result<RunResult>> RunAgent(kernel::Scope scope, AgentRequest request) {
  Leg& leg = Leg::Of(scope);
  const auto& agents = leg.state().agents;
  BOOST_OUTCOME_CO_TRY(const Gap gap, co_await SpawnOnce(scope, std::move(request), false));
  const AgentSpawned spawned = agents.at(scope.key()).spawned;
  if (!agents.at(scope.key()).result) {
    const auto at_work = leg.subagents().Enter(spawned.agent_id);
    // Its start is the record that Spawn wrote, perhaps in an earlier leg.
    BOOST_OUTCOME_CO_TRY(
        co_await leg.journal().Perform(scope.key(), {}, PerformAgent(scope, spawned)));
  }
  if (const auto found = agents.find(scope.key()); found != agents.end() && found->second.result)
    co_return *found->second.result;
  co_return leg.journal().failure().value_or(Error{ErrorCode::kCancelled, "cancelled"});
}

}  // namespace modrail::engine
