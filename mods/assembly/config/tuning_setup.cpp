#include "mods/assembly/config/tuning_setup.hpp"

#include "modrail/base/text.hpp"
#include "mods/common/model_aliases.hpp"

namespace modrail::mods::config {
namespace {

// It is always one of the session's own provider.
std::string ModelAtOwnProvider(const Host& host, const std::string& name) {
  if (name.empty() || name == "inherit") return host.model();
  const std::string provider = host.model().substr(0, host.model().find('/') + 1);
  const std::string meant = host.ModelFor(name);
  const bool is_there = meant.starts_with(provider);
  // A gateway's models may have any name.
  const bool is_unknown = !is_there || (meant == host.model() && !meant.ends_with(name) &&
                                        !name.starts_with("claude-"));
  if (provider == "anthropic/" && is_unknown && !IsModelAlias(name)) return provider + name;
  return is_there ? meant : host.model();
}

Task<AgentSpawn::Answer> TuneSubagent(Host& host, const AgentSpawn& asked, Next<AgentSpawn> next) {
  const TuningValues values(host);
  const std::string name = values.Text("CLAUDE_CODE_SUBAGENT_MODEL");
  const AgentDefinition type = host.FindAgentType(asked.subagent_type).value_or(AgentDefinition());
  const bool fills_in = !name.empty() && name != "inherit" && !asked.model && !type.model;
  AgentSpawn spawn = asked;
  // A guard judges with the model that it was given.
  if (!type.guards && (fills_in || values.IsOn("CLAUDE_CODE_SUBAGENT_MODEL_FORCE")))
    spawn.model = ModelAtOwnProvider(host, name);
  co_return co_await next(spawn);
}

}  // namespace

void CheckTuning(Loaded& loaded) {
  for (const auto& [name, variable] : TuningVariables()) {
    if (std::string flaw = FlawOfValue(name, loaded.Variable(name)); !flaw.empty())
      loaded.problems.push_back({.file = "the environment", .message = std::move(flaw)});
  }
}

TuningSetup TuningOf(const Loaded& loaded) {
  TuningSetup setup;
  for (const auto& [name, tuned] : TuningVariables()) {
    if (std::string value = loaded.Variable(name); !value.empty())
      setup.tuning.inherited[name] = std::move(value);
    for (const Source& source : loaded.settings) {
      if (source.layer == Layer::kManaged && Member(source.json, "env").contains(name))
        setup.managed.insert(name);
    }
  }
  for (const auto& [mod, uses] : loaded.script_uses)
    setup.tuning.named_by_scripts.insert(uses.variables.begin(), uses.variables.end());
  setup.tuning.may_be_set = loaded.IsCalledByScript(std::string(EnvSet::kName));
  return setup;
}

void RegisterTuning(Registrar& on, const TuningSetup& setup) {
  if (on.session().edition < 2) return;
  *on.session().Shared<Tuning>() = setup.tuning;
  if (setup.tuning.Concerns(Tuned::kSubagents)) on.Event<AgentSpawn>(TuneSubagent);
  if (setup.managed.empty()) return;
  on.Event<EnvSet>([managed = setup.managed](const EnvSet& set) -> std::optional<EnvSet::Answer> {
    if (!managed.contains(set.name)) return std::nullopt;
    return EnvSet::Deny(Concat("an administrator has set ", set.name));
  });
}

}  // namespace modrail::mods::config
