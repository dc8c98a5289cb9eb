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

}  // namespace

const SessionInfo& Registrar::session() const { return leg_.info; }

void Registrar::AddHandler(const std::shared_ptr<const kernel::Handler>& handler) {
  leg_.Add(handler).value();
}

void Registrar::Tool(modrail::Tool tool) { leg_.wiring.AddTool(mod_, std::move(tool)).value(); }

void Registrar::Provider(modrail::Provider provider) {
  const std::string name = provider.name;
  const auto require = [&](bool holds, std::string_view problem) {
    if (!holds) throw std::invalid_argument(Concat("provider \"", name, "\" ", problem));
  };
  require(engine::IsName(name, "_-", 64), "needs a name of 1 to 64 letters, digits, _ and -");
  require(provider.request != nullptr, "has no request function");
  require(!leg_.wiring.providers.contains(name), "is registered already");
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
