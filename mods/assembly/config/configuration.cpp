#include <absl/strings/str_join.h>

#include "environments/remote/remote.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/builtin.hpp"
#include "mods/assembly/config/loaded.hpp"
#include "mods/assembly/config/tool_mods.hpp"
#include "mods/assembly/config/tuning_setup.hpp"
#include "mods/common/caches.hpp"
#include "mods/common/credentials.hpp"
#include "mods/fallback/fallback.hpp"
#include "mods/permissions/permissions.hpp"
#include "mods/snapshots/snapshots.hpp"
#include "mods/workspace/workspace.hpp"
#include "platform/files.hpp"
#include "snapshots/bucket/bucket.hpp"

namespace modrail::mods {
namespace config {
namespace {

fs::path FolderFrom(const char* variable, const fs::path& home, const char* fallback) {
  fs::path given = ProcessVariable(variable);
  if (given.is_absolute()) return given;
  return home.empty() ? home : home / fallback;
}

// A mod's options, with those that the settings' `env` gives where they are not set outright.
Json OptionsFor(const Loaded& loaded, const char* mod, const Variables& variable_of_option = {}) {
  Json options = loaded.mod_options.value(mod, Json::object());
  for (const auto& [option, variable] : variable_of_option) {
    if (loaded.env.contains(variable) && !loaded.env.at(variable).empty())
      options.emplace(option, loaded.env.at(variable));
  }
  return options;
}

Json ClientOptions(const Loaded& loaded, const char* mod, const Variables& variable_of_option) {
  Json options = OptionsFor(loaded, mod, variable_of_option);
  options.emplace("env", loaded.env);
  return options;
}

Json WorkspaceOptions(const Loaded& loaded) {
  Variables env = loaded.env;
  const bool shares_files =
      loaded.environment == environments::kLocal || loaded.environment == environments::kSandbox;
  for (const Plugin& plugin : shares_files ? loaded.plugins : std::vector<Plugin>()) {
    if (std::error_code ignored; !fs::is_directory(plugin.root / "bin", ignored)) continue;
    env.emplace("PATH", ProcessVariable("PATH"));
    env["PATH"] += ":" + (plugin.root / "bin").string();
  }
  Json options{{"env", env}, {"client_keys", ClientKeys(loaded)}};
  if (!loaded.places.cache.empty()) options["cache"] = loaded.places.cache;
  if (std::ranges::any_of(loaded.hooks.hooks, [](const hooks::Hook& hook) {
        return hook.event->sets_surroundings();
      })) {
    options["prelude_from"] = kHooksMod;
  }
  options.merge_patch(OptionsFor(loaded, "workspace"));
  return options;
}

template <class E>
void LimitModels(Registrar& on, const ModelLimits& limits) {
  on.Event<E>([limits](const E& event) -> std::optional<typename E::Answer> {
    const auto reason = limits.Forbids(event.model);
    return reason ? std::optional(E::Refuse(*reason)) : std::nullopt;
  });
}

// Each later request of the session would be refused.
void LimitSwitches(Registrar& on, const ModelLimits& limits) {
  on.Event<PreModelSwitch>([limits](const PreModelSwitch& event) -> std::optional<Blockable> {
    const auto reason = limits.Forbids(event.to_model);
    return reason ? std::optional(PreModelSwitch::Block(*reason)) : std::nullopt;
  });
}

Mod Models(const Loaded& loaded) {
  return {"models",
          [roles = loaded.roles, prices = loaded.prices, limits = loaded.limits.models,
           secrets = SecretsOf(loaded), tuning = TuningOf(loaded)](Registrar& on, const Json&) {
            RegisterTuning(on, tuning);
            // What a replay reads is masked already, or was recorded when this was no secret.
            if (on.session().is_recorded) {
              for (const std::string& secret : secrets) on.Secret(secret);
            }
            if (limits.available || !limits.denied.empty()) {
              LimitModels<TurnStep>(on, limits);
              LimitModels<ModelComplete>(on, limits);
              LimitSwitches(on, limits);
            }
            for (const auto& [name, role] : roles) on.Role(name, role);
            for (const auto& [model, price] : prices) on.Price(model, price);
            for (const auto& [model, price] : KnownPrices().table) on.Price(model, price);
          }};
}

std::vector<AgentDefinition> AgentDefinitions(const Loaded& loaded) {
  std::vector<AgentDefinition> definitions;
  definitions.reserve(loaded.agents.size());
  for (const auto& [name, agent] : loaded.agents) {
    definitions.push_back(agent.definition);
    if (agent.plugin == nullptr) definitions.back().source = SourceNameOf(agent.layer);
  }
  return definitions;
}

std::vector<fs::path> ConfigurationPaths(const Loaded& loaded) {
  std::set<fs::path> named{loaded.places.claude, loaded.places.config, loaded.root / ".claude",
                           loaded.root / ".modrail"};
  for (const Source& source : loaded.settings) named.insert(source.file);
  for (const hooks::Hook& hook : loaded.hooks.hooks) named.insert(hook.file);
  for (const mcp::Server& server : loaded.servers) named.insert(server.file);
  for (const ModFile& file : loaded.mod_files) named.insert(file.path);
  std::vector<fs::path> paths;
  for (const fs::path& each : named) {
    const fs::path real = RealPath(loaded.root / each);
    // A folder that holds the whole project, as that of a worktree does, says nothing of its files.
    if (!IsWithin(RealPath(loaded.root), real) && real != RealPath(loaded.root) / ".claude")
      paths.push_back(real);
  }
  return paths;
}

// See snapshot_taking::Setup.
std::set<std::string> HookedPlaces(const Loaded& loaded) {
  std::set<std::string> places;
  for (const hooks::Hook& hook : loaded.hooks.hooks) {
    if (hook.type != "command") continue;
    places.emplace(hook.event->name);
    for (const char* tool : {"Write", "Edit", "NotebookEdit"}) {
      if (hook.event->name == "PostToolUse" && hook.matcher.Matches(tool)) places.insert(tool);
    }
  }
  return places;
}

Mod BaseOfPrompt() {
  Mod mod = SystemPrompt();
  mod.options["reads_instructions"] = false;
  return mod;
}

std::ptrdiff_t CountErrors(const Loaded& loaded) {
  return std::ranges::count(loaded.problems, Problem::Level::kError, &Problem::severity);
}

Result<std::vector<Mod>> AllMods(const Loaded& loaded, std::ptrdiff_t errors, bool trusted,
                                 const ApprovalDialogue::Ask& approver) {
  if (errors > 0) {
    return Error{ErrorCode::kInvalidArgument,
                 Concat("the configuration has ", errors, errors == 1 ? " error" : " errors",
                        ", and a guard might be lost; nothing was run")};
  }
  if (!trusted && !loaded.needs_trust.empty()) {
    return Error{
        ErrorCode::kInvalidArgument,
        Concat("this project is not trusted, and has ", absl::StrJoin(loaded.needs_trust, "; "),
               ". Look them over with modrail check, then pass --trust")};
  }
  std::vector<Mod> mods = LoadMods(loaded);
  if (loaded.has_memory) mods.push_back(Memory(loaded.memory));
  if (loaded.has_plans) mods.push_back(Plans());
  if (loaded.IsHookedByScript(std::string(PluginRegister::kName)))
    mods.insert(mods.begin(), PluginsMod(loaded));
  if (loaded.output_style != output_style::Setup() ||
      loaded.IsCalledByScript(std::string(ConfigSet::kName)))
    mods.push_back(output_style::MakeMod(loaded.output_style, loaded.other_output_styles));
  if (loaded.has_snapshots)
    mods.push_back(snapshot_taking::MakeMod(
        {SiteFinder(loaded), loaded.places.state, loaded.bucket, HookedPlaces(loaded)}));
  mods.push_back(PermissionsMod(loaded, approver));
  std::ranges::move(ToolMods(loaded), std::back_inserter(mods));
  mods.insert(mods.end(),
              {CommandsMod(loaded), hooks::MakeMod(loaded.hooks), mcp::MakeMod(loaded.servers),
               Agents(AgentDefinitions(loaded)), Context(OptionsFor(loaded, "context")),
               instructions::MakeMod(loaded.instructions), BaseOfPrompt()});
  if (!loaded.language_servers.empty()) {
    mods.push_back(lsp::MakeMod({loaded.language_servers, loaded.env, ClientKeys(loaded),
                                 std::bind_front(permissions::PolicyInForce, loaded.policy)}));
  }
  if (!loaded.fallback_models.empty()) mods.push_back(fallback::MakeMod(loaded.fallback_models));
  std::ranges::move(ServingMods(loaded, WorkspaceSetup(loaded)), std::back_inserter(mods));
  return mods;
}

}  // namespace

Variables ClientKeys(const Loaded& loaded) {
  Variables keys = loaded.env;
  std::erase_if(keys, [](const auto& entry) { return !NamesProviderKey(entry.first); });
  for (const auto& [mod, option, variable] :
       {std::tuple{"anthropic", "api_key", "ANTHROPIC_API_KEY"},
        {"anthropic", "auth_token", "ANTHROPIC_AUTH_TOKEN"},
        {"openai", "api_key", "OPENAI_API_KEY"}}) {
    const std::string& key = StringMember(Member(loaded.mod_options, mod), option);
    if (!key.empty()) keys[variable] = key;
  }
  if (loaded.bucket) keys.merge(snapshots::Bucket::Credentials());
  return keys;
}

std::vector<Mod> ServingMods(const Loaded& loaded, workspace::Setup setup) {
  return {workspace::MakeMod(WorkspaceOptions(loaded), std::move(setup)),
          System({{"env", loaded.env}}),
          SettingsMod(loaded),
          Models(loaded),
          Anthropic(ClientOptions(loaded, "anthropic",
                                  {{"api_key", "ANTHROPIC_API_KEY"},
                                   {"auth_token", "ANTHROPIC_AUTH_TOKEN"},
                                   {"base_url", "ANTHROPIC_BASE_URL"}})),
          OpenAi(ClientOptions(loaded, "openai",
                               {{"api_key", "OPENAI_API_KEY"}, {"base_url", "OPENAI_BASE_URL"}})),
          Script(OptionsFor(loaded, "script"))};
}

}  // namespace config

Result<Json> ReadSettingsFile(const std::filesystem::path& file) {
  std::vector<Problem> problems;
  if (auto json = config::ReadJsonFile(file, /*required=*/true, problems)) return std::move(*json);
  return Error{ErrorCode::kInvalidArgument, problems.at(0).message};
}

Places Places::FromEnvironment() {
  const std::filesystem::path home = ProcessVariable("HOME");
  const auto own = [&](const char* variable, const char* fallback) {
    const auto folder = config::FolderFrom(variable, home, fallback);
    return folder.empty() ? folder : folder / "modrail";
  };
  Places places{home, home.empty() ? home : home / ".claude", own("XDG_CONFIG_HOME", ".config"),
                own("XDG_CACHE_HOME", ".cache"), "/etc/claude-code"};
  places.state = own("XDG_STATE_HOME", ".local/state");
  // However it is written, it must not fall back to the profile that it was meant to replace.
  if (std::string profile = ProcessVariable("CLAUDE_CONFIG_DIR"); !profile.empty()) {
    if (profile.starts_with("~/")) profile.replace(0, 1, home);
    std::error_code ignored;
    places.claude = std::filesystem::absolute(profile, ignored).lexically_normal();
    places.claude_state = places.claude / ".claude.json";
  }
  return places;
}

std::filesystem::path Places::MarkOfSavedRule(const std::filesystem::path& root,
                                              const std::string& rule) const {
  return config.empty() ? config : config / "saved-rules" / Sha256({root.native(), "\n", rule});
}

Result<void> RemoveCaches(const Places& places, const EventStore& log,
                          std::span<const std::string> session_ids) {
  std::vector<std::string> names = log.FormerNames();
  names.push_back(log.Name());
  for (const std::string& id : session_ids) {
    // An embedder's store may allow any id.
    if (places.cache.empty() || id.empty() || id.starts_with('.') ||
        id.find('/') != std::string::npos)
      continue;
    for (const std::string& name : names) {
      BOOST_OUTCOME_TRY(RemoveTree(SessionCache(places.cache, name, id)));
    }
  }
  return Ok();
}

Configuration Configuration::Load(const std::filesystem::path& root,
                                  const ConfigurationFlags& flags, const Places& places,
                                  std::vector<environments::Kind> kinds) {
  auto loaded = std::make_shared<config::Loaded>(config::Loaded{root, places, flags});
  loaded->kinds = environments::WithBuiltinKinds(std::move(kinds));
  config::ReadLayers(*loaded);
  config::ReadOwnKeys(*loaded);
  const bool runs_the_agent = flags.outer_agent.is_null();
  const auto read_limits = [&](const auto& read) {
    const std::ptrdiff_t before = config::CountErrors(*loaded);
    if (runs_the_agent) read();
    loaded->errors_of_limits += config::CountErrors(*loaded) - before;
  };
  read_limits([&] { config::ReadLimits(*loaded); });
  config::ReadPlugins(*loaded);
  config::ReadRules(*loaded);
  read_limits([&] { config::ReadEnvironment(*loaded); });
  read_limits([&] { config::ReadSnapshots(*loaded); });
  if (runs_the_agent) config::CheckTuning(*loaded);
  if (runs_the_agent) config::ReadFallbackModels(*loaded);
  if (runs_the_agent) config::ReadLanguageServers(*loaded);
  if (runs_the_agent) config::ReadServers(*loaded);
  if (runs_the_agent) config::ReadAgents(*loaded);
  if (runs_the_agent) config::ReadCommands(*loaded);
  read_limits([&] { config::ReadMainAgent(*loaded); });
  config::ReadHooks(*loaded);
  if (runs_the_agent) config::ReadMemoryAndPlans(*loaded);
  if (runs_the_agent) config::ReadOutputStyles(*loaded);
  config::ReadModFiles(*loaded);
  for (mcp::Server& server : loaded->servers) server.client_keys = config::ClientKeys(*loaded);
  loaded->policy.configuration_paths = config::ConfigurationPaths(*loaded);
  loaded->policy.rules_alone = !runs_the_agent && !flags.permission_mode;
  loaded->policy.denies_asks = flags.on_ask == "deny";
  config::ReadInstructionSettings(*loaded);
  if (flags.context_window) loaded->mod_options["context"]["window_tokens"] = *flags.context_window;

  hooks::Setup& hooks = loaded->hooks;
  hooks.environment = loaded->env;
  hooks.home = places.home;
  hooks.root = root;
  hooks.cache = places.cache;
  hooks.mode = NameOf(loaded->policy.mode);
  for (const auto& [name, role] : loaded->roles) hooks.roles.insert(name);
  if (!hooks.hooks.empty() && places.cache.empty()) {
    loaded->problems.push_back(
        {hooks.hooks[0].file, "hooks", Problem::Level::kError,
         "hooks need a folder for their transcript; set HOME or XDG_CACHE_HOME"});
  }
  Configuration configuration;
  configuration.loaded_ = std::move(loaded);
  return configuration;
}

const std::vector<Problem>& Configuration::problems() const { return loaded_->problems; }

const std::vector<std::string>& Configuration::needs_trust() const { return loaded_->needs_trust; }

std::vector<ActiveEntry> Configuration::Active() const {
  const rules::Policy& policy = loaded_->policy;
  std::vector<ActiveEntry> active{{"mode", std::string(NameOf(policy.mode)), loaded_->mode_source}};
  if (environment() != environments::kLocal)
    active.push_back({"environment", environment(), loaded_->environment_source});
  if (loaded_->bucket) active.push_back({"snapshots", *loaded_->bucket, ""});
  for (const auto& [kind, rules] :
       {std::pair{"deny", &policy.deny}, {"ask", &policy.ask}, {"allow", &policy.allow}}) {
    for (const rules::Rule& rule : *rules) {
      active.push_back({kind, Concat(rule.text(), rule.reason().empty() ? "" : ": ", rule.reason()),
                        rule.source()});
    }
  }
  for (const hooks::Hook& hook : loaded_->hooks.hooks) {
    const std::string& matcher = hook.matcher.text();
    active.push_back(
        {"hook",
         Concat(hook.event->name, matcher.empty() ? "" : " [" + matcher + "]", ": ", hook.Label()),
         hook.file});
  }
  for (const mcp::Server& server : loaded_->servers)
    active.push_back({"mcp", server.name, server.file});
  for (const lsp::Server& server : loaded_->language_servers) {
    std::string text = Concat(server.name, ": ", server.command.arguments[0], ", for");
    for (const auto& [extension, language] : server.languages) text += " " + extension;
    active.push_back({"lsp", std::move(text), server.file});
  }
  for (const config::Plugin& plugin : loaded_->plugins)
    active.push_back({"plugin", plugin.name, plugin.root});
  for (const MemoryLayer& layer : loaded_->memory.layers) {
    if (loaded_->has_memory)
      active.push_back({"memory", layer.name + (layer.read_only ? " (read-only)" : ""),
                        loaded_->root / layer.path});
  }
  for (const ModFile& file : loaded_->mod_files) active.push_back({"mod", file.name, file.path});
  config::ListCommands(*loaded_, active);
  config::ListInstructions(*loaded_, active);
  for (const auto& [name, agent] : loaded_->agents) active.push_back({"agent", name, agent.file});
  std::ranges::copy(loaded_->output_style_entries, std::back_inserter(active));
  std::ranges::copy(loaded_->switched_off, std::back_inserter(active));
  return active;
}

const rules::Policy& Configuration::policy() const { return loaded_->policy; }

const std::vector<mcp::Server>& Configuration::servers() const { return loaded_->servers; }

const std::vector<ModFile>& Configuration::mod_files() const { return loaded_->mod_files; }

std::vector<std::string> Configuration::Secrets() const { return config::SecretsOf(*loaded_); }

const std::string& Configuration::environment() const { return loaded_->environment; }

bool Configuration::isolates_principals() const {
  const auto kind = std::ranges::find(
      loaded_->kinds, environment().substr(0, environment().find(':')), &environments::Kind::name);
  return environment() == environments::kSandbox ||
         (kind != loaded_->kinds.end() && kind->isolates);
}

std::vector<std::filesystem::path> Configuration::GuardFiles() const {
  return config::GuardFiles(*loaded_);
}

Task<Result<snapshots::Site>> Configuration::SiteOf(const SessionInfo& session) const {
  const auto workplace = Workplace::Of(session);
  config::WorkspaceSetup(*loaded_).furnish(session, *workplace);
  // A sandbox that cannot be had is no reason to keep its files from the user.
  if (workplace->kind != environments::kSandbox) {
    BOOST_OUTCOME_CO_TRY(co_await workplace->environment->Check());
  }
  workplace->layout = workplace->environment->Describe();
  co_return config::SiteFinder (*loaded_)(session);
}

const PriceTable& Configuration::prices() const { return loaded_->prices; }

const std::vector<MemoryLayer>& Configuration::memory_layers() const {
  return loaded_->memory.layers;
}

bool Configuration::HasModel(const std::string& role) const {
  return loaded_->roles.contains(role) && loaded_->roles.at(role).model;
}

Result<std::vector<Mod>> Configuration::Mods(bool trusted, Approver approver) const {
  if (!approver) return Mods(trusted, ApprovalDialogue(nullptr));
  const auto ask =
      [approver = std::move(approver)](const ApprovalQuestion& question) -> Task<ApprovalChoice> {
    co_return ApprovalChoice{co_await approver(question.request)};
  };
  return Mods(trusted, ApprovalDialogue(ask));
}

Result<std::vector<Mod>> Configuration::Mods(bool trusted, const ApprovalDialogue& dialogue) const {
  return config::AllMods(*loaded_, config::CountErrors(*loaded_), trusted, dialogue.ask);
}

Result<std::vector<Mod>> Configuration::ModsToReplay(bool trusted) const {
  const std::ptrdiff_t errors = config::CountErrors(*loaded_) - loaded_->errors_of_limits;
  return config::AllMods(*loaded_, errors, trusted, nullptr);
}

}  // namespace modrail::mods
