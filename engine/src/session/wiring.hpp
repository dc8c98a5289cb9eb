#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "engine/src/session/input_schema.hpp"
#include "engine/src/session/prompt_notes.hpp"
#include "modrail/engine/registrar.hpp"

namespace modrail::engine {

struct RegisteredTool {
  Tool tool;
  InputSchema schema;
  std::shared_ptr<const kernel::Handler> identity;  // For the frame of its host calls.
  Json property_order;
};

struct BuiltinCommand {
  CommandDefinition definition;
  CommandFunction serve;
  std::shared_ptr<const kernel::Handler> identity;  // As in RegisteredTool.
};

struct RegisteredVeto {
  std::string mod;
  VetoFunction function;
};

// What the mods registered beside their handlers. Tools and providers are shared, so that work
// which has been given up on can still finish after the session has closed.
struct Wiring {
  std::map<std::string, std::shared_ptr<const RegisteredTool>, std::less<>> tools;
  std::map<std::string, std::shared_ptr<const Provider>, std::less<>> providers;
  std::vector<RegisteredVeto> vetoes;
  std::multimap<std::string, Listener> declared;  // By mod.
  std::map<std::string, ModelRole> roles;
  PriceTable prices;
  std::map<std::string, AgentDefinition> agents;
  std::map<std::string, std::vector<std::string>> late_tools;  // By the mod that set them.
  std::map<std::string, CommandDefinition> commands;
  std::map<std::string, std::shared_ptr<const BuiltinCommand>> builtin_commands;
  std::map<std::string, CommandDefinition> prompt_commands;       // Those that stand for a prompt.
  std::map<std::string, std::vector<std::string>> late_commands;  // As `late_tools`.
  std::map<std::string, Tier> tiers;                              // By mod.
  // What the handlers of tool.list have taken from the model, and what they have added.
  std::set<std::string> unlisted_tools;
  std::vector<std::string> listed_tools;
  std::vector<StatePrefix> forgotten_at_clear;
  std::set<std::string> shared_mods;  // See Registrar::ShareWithSubagents.
  std::map<std::string_view, std::shared_ptr<const Service>> services;  // By event.
  // By event, in the place of the engine's own bottom.
  std::map<std::string_view, std::function<Task<Result<Json>>(const kernel::Scope&, const void*)>>
      stand_ins;
  WindowFunction window;
  std::vector<std::shared_ptr<void>> kept;
  bool tools_changed = true;  // Since the model was last told of them.
  PromptNotes prompt;

  // Takes over the tools and the agents that the shared mods have registered in `parent`.
  void Inherit(const Wiring& parent);
  Result<void> AddTool(const std::string& mod, Tool tool);
  Result<void> AddCommand(const std::string& mod, CommandDefinition command);
  std::shared_ptr<const RegisteredTool> FindTool(std::string_view name) const;
  const AgentDefinition* FindAgent(const std::string& name) const;  // See Host::FindAgentType.
  // In order of name, so that the order of mods does not change a request.
  std::vector<ToolDefinition> ToolDefinitions() const;

  // The provider of "PROVIDER/NAME".
  Result<std::shared_ptr<const Provider>> FindProvider(std::string_view model) const;
  // Fails unless a provider serves `model` and has what it needs for that.
  Task<Result<void>> CheckModel(std::string model) const;
  // Empty if there is no such role.
  ModelRole Role(const std::string& name) const;
};

}  // namespace modrail::engine
