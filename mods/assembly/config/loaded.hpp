#pragma once

// All layers, merged, and the readers that fill each part in.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "environments/sandbox/settings.hpp"
#include "mods/assembly/config/server_policy.hpp"
#include "mods/assembly/config/source.hpp"
#include "mods/commands/commands.hpp"
#include "mods/hooks/hook.hpp"
#include "mods/instructions/instructions.hpp"
#include "mods/lsp/lsp.hpp"
#include "mods/mcp/mcp.hpp"
#include "mods/output_style/output_style.hpp"
#include "mods/workspace/workspace.hpp"
#include "rules/policy.hpp"
#include "snapshots/site.hpp"

namespace modrail::mods::config {

inline constexpr const char* kPluginOnlyKey = "strictPluginOnlyCustomization";

struct ModelLimits {
  std::optional<std::vector<std::string>> available;
  std::vector<std::string> denied;

  // Why `model`, as "PROVIDER/NAME", may not be asked, if so.
  std::optional<std::string> Forbids(const std::string& model) const;
};

// The keys of Claude Code's settings that restrict something, other than rules and hooks.
struct Limits {
  ServerPolicy servers;
  ModelLimits models;
  // Which of "skills", "agents", "hooks" and "mcp" may come only from plugins and administrators.
  std::set<std::string> plugin_only;
  bool commands_run_shell = true;
};

struct Plugin {
  std::string name;
  fs::path root;
  Json manifest;
  Source entry;             // In its marketplace. It may declare what the manifest does.
  bool is_managed = false;  // Whether managed settings enable it.
  fs::path data;
  Variables options;
  Json option_values;  // The same, in their own types.
  std::string id;      // "NAME@MARKETPLACE".

  // CLAUDE_PLUGIN_ROOT and the like, as its processes get them.
  Variables Exported() const;
  // The same and `user_config.KEY`, for placeholders.
  Variables Placeholders() const;
};

struct AgentFile {
  AgentDefinition definition;
  std::string file;
  Layer layer = Layer::kUser;
  const Plugin* plugin = nullptr;
  Json hooks;
  std::optional<rules::Mode> mode;  // Unless it has its parent's.
  std::vector<std::string> skills;
  std::vector<std::string> may_start;  // The types of agent, if it names any.
  std::vector<std::string> may_not_start;
};

// Those in the front matter of a skill or a command.
struct SkillHooks {
  std::string file;
  Layer layer = Layer::kUser;
  const Plugin* plugin = nullptr;
  Json hooks;
};

// What a script's text names.
struct ScriptUses {
  std::vector<std::string> events;  // In order, each once.
  std::set<std::string> calls;
  std::set<std::string> variables;  // Those that it sets.
};

struct Loaded {
  fs::path root;
  Places places;
  ConfigurationFlags flags;
  std::vector<Source> settings;  // From the lowest rank to the highest.
  std::vector<Plugin> plugins;
  std::vector<Problem> problems;
  // How many of the errors are about restrictions on what runs, which a replay can do without.
  std::ptrdiff_t errors_of_limits = 0;
  std::vector<std::string> needs_trust;
  std::vector<ActiveEntry> switched_off;

  Variables env;
  Limits limits;
  std::optional<std::string> model;
  std::map<std::string, ModelRole> roles;
  std::vector<std::string> fallback_models;
  PriceTable prices;
  bool has_memory = false;
  MemoryOptions memory;
  bool has_plans = false;
  Json mod_options = Json::object();
  rules::Policy policy;
  std::vector<rules::Rule> saved_rules;  // Those of its allow rules that were saved at an approval.
  std::string mode_source = "the default";
  hooks::Setup hooks;
  std::vector<mcp::Server> servers;
  std::vector<lsp::Server> language_servers;
  std::vector<commands::SlashCommand> commands;
  std::vector<SkillHooks> skill_hooks;
  instructions::Setup instructions;
  output_style::Setup output_style;
  std::vector<std::string> output_style_names;
  std::vector<output_style::Setup> other_output_styles;  // Those that a mod may change to.
  std::vector<ActiveEntry> output_style_entries;
  std::map<std::string, AgentFile> agents;
  std::vector<ModFile> mod_files;
  std::map<std::string, ScriptUses> script_uses;  // By mod.
  std::vector<environments::Kind> kinds;
  std::string environment = environments::kLocal;
  std::string environment_source = "the default";
  Json environment_options = Json::object();
  environments::SandboxSettings sandbox;  // All that does not depend on the session.
  bool has_snapshots = false;
  std::optional<std::string> bucket;

  Node NodeOf(const Source& source) { return {source.json, source.file, problems}; }
  // Whether the text of some script has a hook on `name`, or a call of it.
  bool IsHookedByScript(const std::string& name) const;
  bool IsCalledByScript(const std::string& name) const;
  // From the settings' `env`, or else from this process's.
  std::string Variable(const std::string& name) const;
  // The value of a top-level key in the best-ranked layer that sets it; null if none does.
  Node Scalar(const std::string& key, bool managed_only = false);
  // Notes that `what`, in `file`, needs trust if the file is the project's.
  void Distrust(Layer layer, const std::string& file, const std::string& what);
  // Notes for `check` that `what`, in `file`, is switched off by the setting `by`.
  void NoteOff(const std::string& what, const std::string& by, const std::string& file);
  // Calls `read` for the plugin's file `usual`, and for each that its manifest or its entry
  // names or holds at `key`.
  void ForEachPluginPart(const Plugin& plugin, const std::string& key, const std::string& usual,
                         const std::function<void(const Node&)>& read);
};

// `root` itself if it is in no repository.
fs::path RepositoryTop(const fs::path& root);
// The same, but for a git worktree the top of the checkout that it was added to.
fs::path MainCheckout(const fs::path& root);
// The folders from the repository's top down to `root`, both included.
std::vector<fs::path> FoldersDownTo(const fs::path& root);

// Reports the keys that are nearly those which hold guards, or that belong within them.
void CheckTopLevel(const Node& top);

void ReadLayers(Loaded& loaded);
void ReadOwnKeys(Loaded& loaded);
void ReadLimits(Loaded& loaded);
void ReadPlugins(Loaded& loaded);
void ReadRules(Loaded& loaded);
void ReadEnvironment(Loaded& loaded);     // After the rules.
void ReadSandbox(Loaded& loaded);         // If that is the environment.
void ReadWhatCopiesLack(Loaded& loaded);  // Of the same settings, for another environment.
void ReadSnapshots(Loaded& loaded);
void ReadFallbackModels(Loaded& loaded);
void ReadLanguageServers(Loaded& loaded);  // After the environment.
void ReadServers(Loaded& loaded);
void ReadAgents(Loaded& loaded);
void ReadMainAgent(Loaded& loaded);            // The setting "agent". After the commands.
void ReadHooks(Loaded& loaded);                // After servers, agents and commands.
void ReadCommands(Loaded& loaded);             // With the skills. After the agents.
void ReadInstructionSettings(Loaded& loaded);  // After the environment.
void ReadMemoryAndPlans(Loaded& loaded);
void ReadOutputStyles(Loaded& loaded);
// Adds the modules that one of a plugin's hooks files names.
void ReadModules(Loaded& loaded, const Plugin& plugin, const Node& modules);
// Gives the mods of managed plugins their tiers, and puts all in order.
void SeatModsInTiers(Loaded& loaded);
void ReadModFiles(Loaded& loaded);  // Last.

// For the mod `workspace`: where each session's tools act.
workspace::Setup WorkspaceSetup(const Loaded& loaded);

// For the mod `snapshots`. It is given a session whose workplace is furnished.
std::function<snapshots::Site(const SessionInfo&)> SiteFinder(const Loaded& loaded);

// The files that guards come from, with the scripts that their commands name.
std::vector<fs::path> GuardFiles(const Loaded& loaded);

Mod SettingsMod(const Loaded& loaded);
// It raises plugin.register for each plugin.
Mod PluginsMod(const Loaded& loaded);
Mod CommandsMod(const Loaded& loaded);
// The commands, the skills and the files of instructions, for `check`. It blocks.
void ListCommands(const Loaded& loaded, std::vector<ActiveEntry>& active);
void ListInstructions(const Loaded& loaded, std::vector<ActiveEntry>& active);
// The skills that a session would find in a subfolder.
void ListSkillsIn(const Loaded& loaded, const fs::path& folder, std::vector<ActiveEntry>& active);

// It gives a subagent the mode of its file, and holds it to the types that it may start.
Mod PermissionsMod(const Loaded& loaded, const ApprovalDialogue::Ask& approver);

std::vector<std::string> SecretsOf(const Loaded& loaded);  // See Configuration::Secrets.

std::vector<Mod> LoadMods(const Loaded& loaded);
// The keys that the settings give the model clients, by the name of each one's variable.
Variables ClientKeys(const Loaded& loaded);
// The mods that others lean on, and that decide nothing: tools, the system, models and providers.
std::vector<Mod> ServingMods(const Loaded& loaded, workspace::Setup setup);

// What ${NAME} stands for in the entry of an MCP or a language server. `plugin` may be null.
Variables VariablesOfServer(const Loaded& loaded, const Plugin* plugin);

}  // namespace modrail::mods::config
