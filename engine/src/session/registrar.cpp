#include "modrail/engine/registrar.hpp"

#include <cmath>
#include <stdexcept>

#include "engine/src/journal/names.hpp"
#include "engine/src/session/leg.hpp"
#include "modrail/base/text.hpp"

namespace modrail {
namespace {

// A predicate cannot reach the host, and a relative path among its fields means nothing without
// the directory. So it finds that as the field "cwd".
void ShowDirectoryTo(Matcher& matcher, const engine::Leg& leg) {
  for (FieldTest& test : matcher) {
    if (!test.predicate) continue;
    test.predicate = [predicate = std::move(test.predicate), &leg](Json fields) {
      fields.emplace("cwd", leg.state().cwd);
      return predicate(fields);
    };
  }
}

}  // namespace

const SessionInfo& Registrar::session() const { return leg_.info(); }

void Registrar::AddHandler(const std::shared_ptr<kernel::Handler>& handler) {
  ShowDirectoryTo(handler->matcher, leg_);
  handler->tier = tier_;
  leg_.Add(handler).value();
  ++handlers_;
}

void Registrar::Tool(modrail::Tool tool) { leg_.wiring().AddTool(mod_, std::move(tool)).value(); }

void Registrar::Provider(modrail::Provider provider) {
  const std::string name = provider.name;
  const auto require = [&](bool holds, std::string_view problem) {
    if (!holds) throw std::invalid_argument(Concat("provider \"", name, "\" ", problem));
  };
  require(engine::IsName(name, "_-", 64), "needs a name of 1 to 64 letters, digits, _ and -");
  require(provider.request != nullptr, "has no request function");
  require(!leg_.wiring().providers.contains(name), "is registered already");
  leg_.wiring().providers[name] = std::make_shared<const modrail::Provider>(std::move(provider));
}

void Registrar::Command(CommandDefinition command) {
  leg_.wiring().AddCommand(mod_, std::move(command)).value();
}

void Registrar::BuiltinCommand(CommandDefinition command, CommandFunction serve) {
  const std::string name = command.name;
  if (!engine::IsName(name, "_-", 64) || !serve)
    throw std::invalid_argument(Concat(
        "command \"", name, "\" needs a function, and a name of 1 to 64 letters, digits, _ and -"));
  command.source = "builtin";
  leg_.wiring().builtin_commands.emplace(
      name, std::make_shared<const engine::BuiltinCommand>(engine::BuiltinCommand{
                std::move(command), std::move(serve),
                std::make_shared<const kernel::Handler>(kernel::Handler{mod_})}));
}

void Registrar::ForgetStateAtClear(std::string prefix) {
  leg_.wiring().forgotten_at_clear.push_back({mod_, std::move(prefix)});
}

void Registrar::ShareWithSubagents() { leg_.wiring().shared_mods.insert(mod_); }

void Registrar::AddService(std::string_view event, engine::Service service) {
  leg_.wiring().services.emplace(event,
                                 std::make_shared<const engine::Service>(std::move(service)));
}

void Registrar::ContextWindow(WindowFunction window) {
  if (!leg_.wiring().window) leg_.wiring().window = std::move(window);
}

void Registrar::Keep(std::shared_ptr<void> object) {
  leg_.wiring().kept.push_back(std::move(object));
}

void Registrar::Role(std::string name, ModelRole role) {
  if (!engine::IsName(name, "_-", 64))
    throw std::invalid_argument(
        Concat("role \"", name, "\" needs a name of 1 to 64 letters, digits, _ and -"));
  leg_.wiring().roles.emplace(std::move(name), std::move(role));
}

void Registrar::Price(std::string model, ModelPrice price) {
  for (const double each :
       {price.input, price.output, price.cache_read.value_or(0), price.cache_write.value_or(0),
        price.cache_write_1h.value_or(0), price.web_search.value_or(0)}) {
    if (!std::isfinite(each) || each < 0)
      throw std::invalid_argument("a price of " + model + " is below 0 or no number");
  }
  leg_.wiring().prices.emplace(std::move(model), price);
}

void Registrar::Agent(AgentDefinition definition) {
  const std::string name = definition.name;
  if (name.empty()) throw std::invalid_argument("an agent has no name");
  if (definition.max_turns.value_or(1) < 1)
    throw std::invalid_argument("agent \"" + name + "\" needs max_turns above 0");
  leg_.wiring().agents.emplace(name, std::move(definition));
}

void Registrar::Veto(VetoFunction veto) {
  if (!veto) throw std::invalid_argument("a veto has no function");
  leg_.wiring().vetoes.push_back({mod_, std::move(veto)});
}

void Registrar::Declare(Listener listener) {
  if (listener.owner.empty()) listener.owner = mod_;
  leg_.wiring().declared.emplace(mod_, std::move(listener));
}

void Registrar::Secret(std::string value) { leg_.journal().AddSecret(std::move(value)); }

}  // namespace modrail
