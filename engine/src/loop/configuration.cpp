#include "engine/src/loop/configuration.hpp"

#include "modrail/base/digest.hpp"

namespace modrail::engine {
namespace {

Task<std::vector<ToolDefinition>> OfferTools(kernel::Scope scope) {
  Wiring& wiring = WiringOf(scope);
  wiring.tools_changed = false;
  std::vector<ToolDefinition> offered;
  for (ToolDefinition& tool : wiring.ToolDefinitions()) {
    if (const auto registered = wiring.FindTool(tool.name);
        !registered || !Leg::Of(scope).MayUse(registered->tool))
      continue;
    const auto offer =
        co_await kernel::Ask(scope.Extended("/offer:" + tool.name), ToolOffer{tool.name});
    if (offer.answer.is_offered) offered.push_back(std::move(tool));
  }
  co_return offered;
}

}  // namespace

// The system prompt stays as first composed unless the settings or the mods change, because a
// changed prefix costs the provider's cache and voids its signatures on earlier thinking.
Task<> Configure(Leg& leg, const kernel::Scope& scope, const std::vector<std::string>& mods) {
  const SessionSettings& settings = leg.state().settings;
  SessionConfigured configured{
      leg.state().configuration.system, co_await OfferTools(scope),
      ShortDigest({settings.root, settings.system_prompt.value_or(""), DumpJson(mods)})};
  if (configured.digest != leg.state().configuration.digest) {
    auto sections = (co_await kernel::Ask(scope, PromptCompose{settings.root})).answer.sections;
    if (settings.system_prompt) sections.push_back(*settings.system_prompt);
    configured.system.clear();
    for (const std::string& section : sections) {
      configured.system.append(configured.system.empty() ? "" : "\n\n").append(section);
    }
  }
  if (configured != leg.state().configuration) leg.journal().Write(std::move(configured));
}

bool NeedsConfiguring(const Leg& leg) { return leg.wiring().tools_changed; }

Task<> Reconfigure(Leg& leg) {
  SessionConfigured configured = leg.state().configuration;
  configured.tools = co_await OfferTools(leg.RunStation("step"));
  if (configured != leg.state().configuration) leg.journal().Write(std::move(configured));
}

}  // namespace modrail::engine
