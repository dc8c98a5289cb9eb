#include "mods/assembly/config/steering_setup.hpp"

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

AgentDefinition TypeCalled(const Host& host, const std::string& name) {
  AgentDefinition found;
  for (const AgentDefinition& type : host.AgentTypes()) {
    if (type.name == name) return type;
    if (type.name.ends_with(":" + name)) found = type;
  }
  return found;
}

Task<AgentSpawn::Answer> SteerSubagent(Host& host, const AgentSpawn& asked, Next<AgentSpawn> next) {
  const SteeringValues values(host);
  const std::string name = values.Text("CLAUDE_CODE_SUBAGENT_MODEL");
  const AgentDefinition type = TypeCalled(host, asked.subagent_type);
  const bool fills_in = !name.empty() && name != "inherit" && !asked.model && !type.model;
  AgentSpawn spawn = asked;
  // A guard judges with the model that it was given.
  if (!type.guards && (fills_in || values.IsOn("CLAUDE_CODE_SUBAGENT_MODEL_FORCE")))
    spawn.model = ModelAtOwnProvider(host, name);
  co_return co_await next(spawn);
}

}  // namespace

SteeringSetup SteeringOf(const Loaded& loaded) {
  SteeringSetup setup;
  for (const auto& [name, steered] : SteeringVariables()) {
    if (std::string value = loaded.Variable(name); !value.empty())
      setup.steering.inherited[name] = std::move(value);
    for (const Source& source : loaded.settings) {
      if (source.layer == Layer::kManaged && Member(source.json, "env").contains(name))
        setup.managed.insert(name);
    }
  }
  for (const auto& [mod, uses] : loaded.script_uses)
    setup.steering.named_by_scripts.insert(uses.variables.begin(), uses.variables.end());
  setup.steering.may_be_set = loaded.IsCalledByScript(std::string(EnvSet::kName));
  return setup;
}

void RegisterSteering(Registrar& on, const SteeringSetup& setup) {
  if (on.session().edition < 2) return;
  *on.session().Shared<Steering>() = setup.steering;
  if (setup.steering.Concerns(Steered::kSubagents)) on.Event<AgentSpawn>(SteerSubagent);
  if (setup.managed.empty()) return;
  on.Event<EnvSet>([managed = setup.managed](const EnvSet& set) -> std::optional<EnvSet::Answer> {
    if (!managed.contains(set.name)) return std::nullopt;
    return EnvSet::Deny(Concat("an administrator has set ", set.name));
  });
}

}  // namespace modrail::mods::config
