#include "engine/src/session/model_names.hpp"

#include <absl/strings/ascii.h>

#include "engine/src/session/effort.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

// Claude Code's mark for a long context, which providers do not take.
std::string WithoutWindowMark(std::string name) {
  constexpr std::string_view kMark = "[1m]";
  if (absl::AsciiStrToLower(name).ends_with(kMark)) name.resize(name.size() - kMark.size());
  return name;
}

std::string AsAlias(const std::string& name) {
  return absl::AsciiStrToLower(WithoutWindowMark(name));
}

// With its slash, or empty if `model` names none.
std::string ProviderPart(const std::string& model) { return model.substr(0, model.find('/') + 1); }

// The user has asked for `name`, so any provider that has it will do.
std::string AtAnyProvider(const Wiring& wiring, const std::string& name) {
  const std::string wanted = ProviderPart(name);
  const std::string alias = AsAlias(name.substr(wanted.size()));
  for (const auto& [id, provider] : wiring.providers) {
    if (!provider->aliases || (!wanted.empty() && wanted != id + "/")) continue;
    const auto aliases = provider->aliases("");
    if (aliases.contains(alias)) return WithoutWindowMark(Concat(id, "/", aliases.at(alias)));
    if (!wanted.empty()) return WithoutWindowMark(name);
  }
  return name;
}

std::optional<std::string> FindAlias(const SessionSettings& settings, const std::string& name) {
  const std::string provider = ProviderPart(name);
  if (!settings.model_aliases || !settings.model.starts_with(provider)) return std::nullopt;
  const auto found = settings.model_aliases->find(AsAlias(name.substr(provider.size())));
  return found == settings.model_aliases->end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

void ResolveSessionModel(const Wiring& wiring, const std::string& last, SessionSettings& settings) {
  std::string& model = settings.model;
  if (AsAlias(model) == "default" || AsAlias(model) == "inherit") {
    const bool inherits = AsAlias(model) == "inherit" && !last.empty();
    model = wiring.Role(model).model.value_or(
        inherits ? last : wiring.Role("main").model.value_or("default"));
  }
  model = AtAnyProvider(wiring, wiring.Role(model).model.value_or(model));
  settings.model_aliases.reset();
  const auto provider = wiring.FindProvider(model);
  if (!provider || !provider.value()->aliases) return;
  const std::string prefix = ProviderPart(model);
  for (const auto& [alias, name] : provider.value()->aliases(model.substr(prefix.size()))) {
    if (!settings.model_aliases) settings.model_aliases.emplace();
    settings.model_aliases->emplace(alias, prefix + WithoutWindowMark(name));
  }
}

void ResolveRoles(Wiring& wiring, const SessionSettings& settings) {
  for (auto& [name, role] : wiring.roles) {
    if (!role.model) continue;
    if (const auto meant = FindAlias(settings, *role.model)) {
      role.model = meant;
    } else if (!ProviderPart(*role.model).empty()) {
      role.model = AtAnyProvider(wiring, *role.model);
    } else if (AtAnyProvider(wiring, *role.model) != *role.model || role.model == "inherit") {
      role.model = settings.model;
    }
  }
}

std::optional<std::string> FindClaudesModel(const SessionSettings& settings,
                                            const std::string& name) {
  if (auto meant = FindAlias(settings, name)) return meant;
  if (settings.model_aliases && name.starts_with("claude-"))
    return ProviderPart(settings.model) + WithoutWindowMark(name);
  return std::nullopt;
}

SessionSettings WithAliasesOfMods(const SessionState& state) {
  static const std::map<std::string, std::string> families{
      {"haiku", "HAIKU"}, {"sonnet", "SONNET"}, {"opusplan", "SONNET"},
      {"opus", "OPUS"},   {"best", "OPUS"},     {"fable", "FABLE"}};
  SessionSettings settings = state.settings;
  const std::string provider = ProviderPart(settings.model);
  if (provider != "anthropic/") return settings;
  for (const auto& [alias, family] : families) {
    const std::string name = VariableOfMods(state, Concat("ANTHROPIC_DEFAULT_", family, "_MODEL"));
    if (name.empty()) continue;
    if (!settings.model_aliases) settings.model_aliases.emplace();
    (*settings.model_aliases)[alias] = provider + WithoutWindowMark(name);
  }
  return settings;
}

std::string ModelNamed(const Wiring& wiring, const SessionSettings& settings,
                       const std::string& name) {
  for (const std::string& role : {name, AsAlias(name)}) {
    if (auto model = wiring.Role(role).model) return std::move(*model);
  }
  if (auto meant = FindClaudesModel(settings, name)) return std::move(*meant);
  if (!ProviderPart(name).empty()) return name;
  const std::string probe = ProviderPart(settings.model) + "sonnet";
  const bool has_claude =
      settings.model.find("claude") != std::string::npos || AtAnyProvider(wiring, probe) != probe;
  const bool is_out_of_reach = name.starts_with("claude-") && !has_claude;
  return is_out_of_reach || std::ranges::none_of(AsAlias(name), absl::ascii_isdigit)
             ? settings.model
             : ProviderPart(settings.model) + name;
}

}  // namespace modrail::engine
