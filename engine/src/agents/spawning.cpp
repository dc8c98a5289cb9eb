#include "engine/src/agents/spawning.hpp"

#include <absl/cleanup/cleanup.h>

#include "engine/src/journal/effects.hpp"
#include "engine/src/loop/limits.hpp"
#include "engine/src/session/model_names.hpp"
#include "engine/src/session/suspension.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

int Generation(const Leg& leg) { return leg.parent() ? 1 + Generation(*leg.parent()->leg) : 0; }

Error NoSuchType(const Wiring& wiring, const std::string& type) {
  std::string types;
  for (const auto& [name, definition] : wiring.agents) {
    if (!definition.description.empty()) types += (types.empty() ? "" : ", ") + name;
  }
  return {ErrorCode::kNotFound, Concat("there is no type of agent called \"", Abbreviate(type, 100),
                                       "\"; the types are: ", types.empty() ? "none" : types)};
}

// Each part comes from the first that has it: the definition, the role it names, the role
// "subagent".
ModelRole ChooseModel(const Leg& leg, const AgentDefinition& definition,
                      const std::string& choice) {
  const SessionSettings parent = WithAliasesOfMods(leg.state());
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
Task<Result<void>> AskCanServe(kernel::Scope scope, AgentDefinition definition, std::string model,
                               bool is_retraced) {
  const Leg& leg = Leg::Of(scope);
  if (!is_retraced) {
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

// All but the key and the ids. A replay runs the tool that asks only if `is_retraced`, so only then
// can the model leave a subagent at work.
Task<Result<AgentSpawned>> Plan(kernel::Scope scope, const AgentSpawn& event, Asker asker,
                                bool is_retraced) {
  const Leg& leg = Leg::Of(scope);
  BOOST_OUTCOME_CO_TRY(CheckPrompt(event.prompt));
  const AgentDefinition* found = leg.wiring().FindAgent(event.subagent_type);
  if (found == nullptr) co_return NoSuchType(leg.wiring(), event.subagent_type);
  const AgentDefinition definition = *found;
  // Spawn has the last word, but no mod should prepare for one that cannot start.
  if (leg.info().edition >= 2 && !definition.guards && !IsAhead(scope)) {
    BOOST_OUTCOME_CO_TRY(CheckRoom(leg));
  }
  const ModelRole chosen =
      ChooseModel(leg, definition, event.model.value_or(definition.model.value_or("")));
  BOOST_OUTCOME_CO_TRY(co_await AskCanServe(scope, definition, *chosen.model, is_retraced));
  const bool is_background = asker == Asker::kStartingMod || event.resumes.has_value() ||
                             (asker == Asker::kModel && is_retraced &&
                              (event.background == true || definition.background == true));
  std::optional<std::string> cwd;
  if (event.cwd) cwd = (std::filesystem::path(leg.state().cwd) / *event.cwd).lexically_normal();
  co_return AgentSpawned{.type = definition.name,
                         .description = event.description,
                         .prompt = event.prompt,
                         .model = *chosen.model,
                         .effort = event.effort ? event.effort : chosen.effort,
                         .system_prompt = chosen.prompt,
                         .tools = definition.tools,
                         .disallowed_tools = definition.disallowed_tools,
                         .max_turns = definition.max_turns,
                         .guards = definition.guards,
                         .background = is_background ? std::optional(true) : std::nullopt,
                         .name = event.name,
                         .cwd = std::move(cwd)};
}

AgentSpawn EventFor(const kernel::Scope& scope, AgentRequest request, Asker asker) {
  const Leg& leg = Leg::Of(scope);
  const AgentDefinition* type = leg.wiring().FindAgent(request.type);
  if (type != nullptr && leg.info().edition >= 2) request.type = type->name;
  const bool is_background = asker == Asker::kStartingMod || request.background == true;
  return {std::string(scope.origin()),
          std::move(request.type),
          std::move(request.prompt),
          std::move(request.description),
          std::move(request.model),
          StateOf(scope).settings.model,
          scope.subject(),
          std::move(request.effort),
          std::move(request.name),
          std::move(request.cwd),
          is_background ? std::optional(true) : std::nullopt,
          std::nullopt,
          std::move(request.isolation)};
}

// What the bottom of agent.spawn has last come to.
struct Planning {
  std::shared_ptr<Leg> leg;
  AgentSpawned place;  // Its key, its ids and its run.
  Asker asker = Asker::kWaitingMod;
  bool is_retraced = false;
  std::optional<AgentSpawned> plan;
  std::shared_ptr<void> expectation;
};

Task<AgentSpawn::Answer> ServeSpawn(std::shared_ptr<Planning> planning, kernel::Scope scope,
                                    const AgentSpawn& event) {
  auto planned = co_await Plan(std::move(scope), event, planning->asker, planning->is_retraced);
  if (!planned) co_return AgentSpawn::Deny(planned.error().message);
  AgentSpawned& plan = planning->plan.emplace(std::move(planned).value());
  plan.key = planning->place.key;
  plan.agent_id = planning->place.agent_id;
  plan.parent_id = planning->place.parent_id;
  plan.run = planning->place.run;
  // Whoever has had it go on, the model is told of its next end, as in Claude Code.
  if (planning->asker == Asker::kStartingMod && !plan.run) plan.spawned_by = event.origin;
  planning->expectation.reset();
  planning->expectation = planning->leg->subagents().Expect(plan);
  co_return AgentSpawn::Answer{SpawnedAgent{plan.agent_id, plan.model}};
}

// Lets mods take back what they have prepared. One that another message has set to work needs it.
Task<Error> Withdraw(kernel::Scope scope, std::string agent_id, Error refusal) {
  const Leg& leg = Leg::Of(scope);
  const bool is_at_work = std::ranges::count(OpenAgents(leg.info().id, leg.state()), agent_id) != 0;
  AgentWithdraw event{std::move(agent_id)};
  if (leg.info().edition >= 2 && !is_at_work && !IsAhead(scope))
    co_await kernel::Ask(scope.Extended("/withdrawn"), std::move(event));
  co_return refusal;
}

}  // namespace

Task<Result<void>> Spawn(kernel::Scope scope, AgentRequest request, Asker asker,
                         std::optional<Continuation> continuation) {
  Leg& leg = Leg::Of(scope);
  const auto planning = std::make_shared<Planning>(
      Planning{leg.shared_from_this(),
               {scope.key(), "sub-" + ShortDigest({leg.info().id, scope.key()}), leg.info().id},
               asker,
               request.background == true || leg.driver().SharesMods(leg.SharesMods())});
  AgentSpawn asked = EventFor(scope, std::move(request), asker);
  if (continuation) {
    asked.resumes = planning->place.agent_id = continuation->agent_id;
    planning->place.run = continuation->run;
  }
  const absl::Cleanup unlist = [&planning] { planning->expectation.reset(); };
  const auto bottom = [planning](kernel::Scope beneath, const AgentSpawn& event) {
    return ServeSpawn(planning, std::move(beneath), event);
  };
  const auto [answer, trace] = co_await kernel::Raise(scope, std::move(asked), bottom);
  if (answer.deny) {
    const Error refusal{ErrorCode::kRefused, *answer.deny};
    if (!planning->plan) co_return refusal;
    co_return co_await Withdraw(scope, planning->place.agent_id, refusal);
  }
  if (!planning->plan)
    co_return Error{ErrorCode::kRefused, "mod \"" + AnsweredBy(trace) + "\" started no agent"};
  AgentSpawned& spawned = *planning->plan;
  // No limit may switch a guard off, and a call that is looked at ahead needs its guards too.
  if (!spawned.guards) {
    if (IsAhead(scope)) co_await Abandon();
    const Result<void> room = CheckRoom(leg);
    if (!room) co_return co_await Withdraw(scope, spawned.agent_id, room.error());
  }
  if (spawned.run &&
      std::ranges::count(OpenAgents(leg.info().id, leg.state()), spawned.agent_id) != 0)
    co_return Error{ErrorCode::kConflict, "another message has set it to work; send this again"};
  if (!scope.subject().empty()) spawned.tool_use_id = scope.subject();
  leg.journal().Write(std::move(spawned));
  co_return Ok();
}

}  // namespace modrail::engine
