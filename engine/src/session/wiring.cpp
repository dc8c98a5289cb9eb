#include "engine/src/session/wiring.hpp"

#include <re2/re2.h>

#include "engine/src/journal/names.hpp"
#include "modrail/base/text.hpp"

namespace modrail {

double ModelPrice::CostOf(const Usage& usage) const {
  const auto part = [](std::int64_t tokens, double per_million) {
    return static_cast<double>(tokens) * per_million / 1e6;
  };
  const std::int64_t for_an_hour =
      std::min(usage.cache_creation_1h_input_tokens.value_or(0), usage.cache_creation_input_tokens);
  return part(usage.input_tokens, input) + part(usage.output_tokens, output) +
         part(usage.cache_read_input_tokens, cache_read.value_or(input)) +
         part(usage.cache_creation_input_tokens - for_an_hour, cache_write.value_or(input)) +
         part(for_an_hour, cache_write_1h.value_or(2 * input)) +
         part(usage.web_search_requests.value_or(0), 1000 * web_search.value_or(10));
}

const ModelPrice* FindPrice(const PriceTable& prices, const std::string& model) {
  auto found = prices.find(model);
  if (found == prices.end() && !model.empty() && absl::ascii_isdigit(model.back())) {
    static const RE2 dated(R"((.*)-20\d\d-?\d\d-?\d\d)");
    if (std::string name; RE2::FullMatch(model, dated, &name)) found = prices.find(name);
  }
  return found == prices.end() ? nullptr : &found->second;
}

namespace engine {

void Wiring::Inherit(const Wiring& parent) {
  for (const auto& [name, tool] : parent.tools) {
    if (shared_mods.contains(tool->identity->mod)) tools.emplace(name, tool);
  }
  // A script's types are called "MOD:NAME". What it has registered wins over a file, there too.
  for (const auto& [name, definition] : parent.agents) {
    const auto is_owner = [&type = name](const std::string& mod) {
      return type.starts_with(mod + ":");
    };
    if (std::ranges::any_of(shared_mods, is_owner)) agents[name] = definition;
  }
}

Result<void> Wiring::AddTool(const std::string& mod, Tool tool) {
  const std::string name = tool.name;
  const auto miswired = [&](std::string_view problem) {
    return Error{ErrorCode::kMiswired, Concat("tool \"", name, "\" ", problem)};
  };
  if (!IsName(name, "_-", 256))
    return miswired("needs a name of 1 to 256 letters, digits, _ and -");
  if (!tool.run) return miswired("has no run function");
  if (const auto other = FindTool(name); other && !other->tool.gives_way) {
    if (tool.gives_way) return Ok();
    return miswired(Concat("is registered already, by mod \"", other->identity->mod, "\""));
  }
  Json order = CheckJson(tool.input_schema) ? TakePropertyOrder(tool.input_schema) : Json();
  auto schema =
      InputSchema::Compile(tool.checks_own_input ? Tool().input_schema : tool.input_schema);
  if (!schema) return miswired("has a bad input schema: " + schema.error().message);
  tools[name] = std::make_shared<const RegisteredTool>(RegisteredTool{
      std::move(tool), std::move(schema).value(),
      std::make_shared<const kernel::Handler>(kernel::Handler{mod}), std::move(order)});
  tools_changed = true;
  return Ok();
}

Result<void> Wiring::AddCommand(const std::string& mod, CommandDefinition command) {
  const std::string name = command.name;
  if (command.is_prompt == true) {
    prompt_commands[name] = std::move(command);
    return Ok();
  }
  if (!IsName(command.name, "_-", 64))
    return Error{
        ErrorCode::kMiswired,
        Concat("command \"", command.name, "\" needs a name of 1 to 64 letters, digits, _ and -")};
  if (!command.source) command.source = "plugin";
  if (!command.plugin && command.source == "plugin") command.plugin = mod;
  commands[name] = std::move(command);
  return Ok();
}

std::shared_ptr<const RegisteredTool> Wiring::FindTool(std::string_view name) const {
  const auto found = tools.find(name);
  return found == tools.end() ? nullptr : found->second;
}

const AgentDefinition* Wiring::FindAgent(const std::string& name) const {
  if (const auto found = agents.find(name); found != agents.end()) return &found->second;
  const auto fits = [&](const auto& each) { return each.first.ends_with(":" + name); };
  if (std::ranges::count_if(agents, fits) != 1) return nullptr;
  return &std::ranges::find_if(agents, fits)->second;
}

Result<std::shared_ptr<const Provider>> Wiring::FindProvider(std::string_view model) const {
  const std::size_t slash = model.find('/');
  const auto found = providers.find(model.substr(0, slash));
  if (found != providers.end() && slash < model.size() - 1) return found->second;
  std::string forms;
  for (const auto& [name, provider] : providers)
    forms += (forms.empty() ? "" : ", ") + name + "/...";
  return Error{ErrorCode::kInvalidArgument,
               Concat("no provider serves the model \"", model, "\"; ",
                      forms.empty() ? "add a mod that registers one" : "use one of " + forms)};
}

std::vector<ToolDefinition> Wiring::ToolDefinitions() const {
  std::vector<ToolDefinition> definitions;
  definitions.reserve(tools.size());
  for (const auto& [name, each] : tools) {
    definitions.push_back({name, each->tool.description, each->tool.input_schema,
                           each->tool.read_only, each->property_order});
  }
  return definitions;
}

Task<Result<void>> Wiring::CheckModel(std::string model) const {
  BOOST_OUTCOME_CO_TRY(const auto provider, FindProvider(model));
  if (!provider->check) co_return Ok();
  co_return co_await provider->check(model.substr(model.find('/') + 1));
}

ModelRole Wiring::Role(const std::string& name) const {
  const auto found = roles.find(name);
  return found == roles.end() ? ModelRole() : found->second;
}

}  // namespace engine
}  // namespace modrail
