// The mod that puts each plugin before the scripts that stand above it.

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/loaded.hpp"
#include "mods/common/script_notes.hpp"
#include "platform/files.hpp"

namespace modrail::mods::config {
namespace {

struct Applicant {
  PluginRegister event;
  std::vector<std::string> mods;
  bool has_other_parts = false;
};

Json HookOfPlugin(const hooks::Hook& hook) {
  Json shown{{"event", hook.event->name}, {"type", hook.type}};
  for (const auto& [key, text] :
       {std::pair("command", &hook.command), std::pair("url", &hook.url),
        std::pair("prompt", &hook.prompt), std::pair("tool", &hook.tool)}) {
    if (!text->empty()) shown[key] = *text;
  }
  return shown;
}

// Its arguments and its URL's path may hold a token.
Json ServerOfPlugin(const mcp::Server& server) {
  static const RE2 with_host("^(\\w+://)(?:[^/]*@)?([^/?#]*).*");
  std::string target = server.command.arguments.empty() ? server.url : server.command.arguments[0];
  RE2::Replace(&target, with_host, R"(\1\2)");
  return {{"name", server.name.substr(server.name.rfind(':') + 1)},
          {"type", server.url.empty() ? "stdio" : "http"},
          {"target", target}};
}

// Without its modules.
Json PartsOfPlugin(const Loaded& loaded, const Plugin& plugin) {
  const auto own_name = [](const std::string& name) { return name.substr(name.find(':') + 1); };
  Json parts;
  for (const char* kind : {"hooks", "mcpServers", "lspServers", "skills", "commands", "agents",
                           "monitors", "outputStyles", "themes", "workflows", "bin"})
    parts[kind] = Json::array();
  for (const hooks::Hook& hook : loaded.hooks.hooks) {
    if (IsWithin(hook.file, plugin.root)) parts["hooks"].push_back(HookOfPlugin(hook));
  }
  for (const mcp::Server& server : loaded.servers) {
    if (server.plugin == plugin.name) parts["mcpServers"].push_back(ServerOfPlugin(server));
  }
  for (const lsp::Server& server : loaded.language_servers) {
    if (!IsWithin(server.file, plugin.root) || server.command.arguments.empty()) continue;
    parts["lspServers"].push_back(
        {{"name", server.name}, {"command", server.command.arguments[0]}});
  }
  for (const commands::SlashCommand& command : loaded.commands) {
    if (command.plugin != plugin.name) continue;
    parts[command.folder.empty() ? "commands" : "skills"].push_back(own_name(command.name));
  }
  for (const auto& [name, agent] : loaded.agents) {
    if (IsWithin(agent.file, plugin.root)) parts["agents"].push_back(own_name(name));
  }
  return parts;
}

// A script judges those beneath it, and all judge a plugin that has no script. What managed
// settings bring is judged only by its like.
Applicant ApplicantOf(const Loaded& loaded, const Plugin& plugin) {
  Applicant applicant{
      {.name = plugin.name, .tier = "user", .root = plugin.root, .provenance = plugin.id}};
  Json& provides = applicant.event.provides = PartsOfPlugin(loaded, plugin);
  applicant.has_other_parts =
      !std::all_of(provides.begin(), provides.end(), std::mem_fn(&Json::empty));
  provides["modules"] = Json::array();
  if (Member(plugin.manifest, "version").is_string())
    applicant.event.version = StringMember(plugin.manifest, "version");
  ScriptUses uses;
  for (const ModFile& file : loaded.mod_files) {
    if (file.root != plugin.root) {
      if (applicant.mods.empty() && (!plugin.is_managed || file.tier != Tier::kUser))
        applicant.event.judges.push_back(file.name);
      continue;
    }
    applicant.mods.push_back(file.name);
    provides["modules"].push_back({{"path", file.path.lexically_relative(plugin.root)}});
    applicant.event.tier = EnumName(file.tier);
    if (!loaded.script_uses.contains(file.name)) continue;
    const ScriptUses& own = loaded.script_uses.at(file.name);
    uses.events.insert(uses.events.end(), own.events.begin(), own.events.end());
    uses.calls.insert(own.calls.begin(), own.calls.end());
  }
  applicant.event.uses = {{"events", uses.events}, {"calls", uses.calls}};
  return applicant;
}

// It stands above all scripts, or one could escape its judges by not calling `next`.
Task<EngineCreate::Answer> JudgePlugins(const std::vector<Applicant>& applicants, Host& host,
                                        const EngineCreate& event, Next<EngineCreate> next) {
  for (const Applicant& each : applicants) {
    const Result<Observed> admitted = co_await host.Request(each.event);
    if (admitted) continue;
    host.session().Shared<ScriptNotes>()->refused.insert(each.mods.begin(), each.mods.end());
    (void)co_await host.Log(
        Concat("a mod has refused the plugin ", each.event.name, ": ", admitted.error().message,
               each.has_other_parts
                   ? ". That stops only its scripts; to be rid of the rest, disable the plugin"
                   : ""),
        Severity::kWarning);
  }
  co_return co_await next(event);
}

}  // namespace

Mod PluginsMod(const Loaded& loaded) {
  std::multimap<std::size_t, Applicant> by_place;
  for (const Plugin& plugin : loaded.plugins) {
    Applicant applicant = ApplicantOf(loaded, plugin);
    const auto first = std::ranges::find(loaded.mod_files, plugin.root, &ModFile::root);
    const auto place = static_cast<std::size_t>(first - loaded.mod_files.begin());
    by_place.emplace(place, std::move(applicant));
  }
  std::vector<Applicant> applicants;
  applicants.reserve(by_place.size());
  for (auto& [place, applicant] : by_place) applicants.push_back(std::move(applicant));
  return {"builtin-plugins", [applicants = std::move(applicants)](Registrar& on, const Json&) {
            if (!on.session().agent)
              on.Event<EngineCreate>(std::bind_front(JudgePlugins, applicants));
          }};
}

}  // namespace modrail::mods::config
