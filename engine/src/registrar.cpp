#include "modrail/engine/registrar.hpp"

#include <stdexcept>

#include "engine/src/leg.hpp"
#include "engine/src/names.hpp"
#include "modrail/base/text.hpp"

namespace modrail {
namespace {

bool IsPlaceholder(std::string_view secret) {
  const bool word =
      std::ranges::all_of(secret, [](char c) { return absl::ascii_isalpha(c) || c == '_'; });
  return secret.size() < (word ? 16 : 8);
}

void Require(bool holds, std::string_view kind, std::string_view name, std::string_view problem) {
  if (!holds) throw std::invalid_argument(Concat(kind, " \"", name, "\" ", problem));
}

void RequireName(std::string_view kind, std::string_view name) {
  Require(engine::IsName(name, "_-", 64), kind, name,
          "needs a name of 1 to 64 letters, digits, _ and -");
}

}  // namespace

const SessionInfo& Registrar::session() const { return leg_.info; }

void Registrar::AddHandler(const std::shared_ptr<const kernel::Handler>& handler) {
  leg_.Add(handler).value();
}

void Registrar::Tool(modrail::Tool tool) {
  const std::string name = tool.name;
  RequireName("tool", name);
  Require(tool.run != nullptr, "tool", name, "has no run function");
  if (const auto other = leg_.wiring.FindTool(name)) {
    Require(false, "tool", name,
            Concat("is registered already, by mod \"", other->identity->mod, "\""));
  }
  auto schema = engine::InputSchema::Compile(tool.input_schema);
  if (!schema) Require(false, "tool", name, "has a bad input schema: " + schema.error().message);
  leg_.wiring.tools[name] = std::make_shared<const engine::RegisteredTool>(
      engine::RegisteredTool{std::move(tool), std::move(schema).value(),
                             std::make_shared<const kernel::Handler>(kernel::Handler{mod_})});
}

void Registrar::Provider(modrail::Provider provider) {
  const std::string name = provider.name;
  RequireName("provider", name);
  Require(provider.request != nullptr, "provider", name, "has no request function");
  Require(!leg_.wiring.providers.contains(name), "provider", name, "is registered already");
  leg_.wiring.providers[name] = std::make_shared<const modrail::Provider>(std::move(provider));
}

void Registrar::Veto(VetoFunction veto) {
  if (!veto) throw std::invalid_argument("a veto has no function");
  leg_.wiring.vetoes.push_back({mod_, std::move(veto)});
}

void Registrar::Secret(std::string value) {
  if (!IsPlaceholder(value)) leg_.journal().AddSecret(std::move(value));
}

}  // namespace modrail
