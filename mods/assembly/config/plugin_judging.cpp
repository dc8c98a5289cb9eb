// The mod that puts each plugin before the scripts that stand above it.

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

bool HasPartsBesideMods(const Loaded& loaded, const Plugin& plugin) {
  const auto is_its_file = [&](const auto& each) { return IsWithin(each.file, plugin.root); };
  return std::ranges::any_of(loaded.hooks.hooks, is_its_file) ||
         std::ranges::any_of(loaded.language_servers, is_its_file) ||
         std::ranges::count(loaded.servers, plugin.name, &mcp::Server::plugin) != 0 ||
         std::ranges::count(loaded.commands, plugin.name, &commands::SlashCommand::plugin) != 0 ||
         std::ranges::any_of(loaded.agents,
                             [&](const auto& each) { return is_its_file(each.second); });
}

// A script judges those beneath it, and all judge a plugin that has no script. What managed
// settings bring is judged only by its like.
Applicant ApplicantOf(const Loaded& loaded, const Plugin& plugin) {
  Applicant applicant{
      {.name = plugin.name, .tier = "user", .root = plugin.root, .provenance = plugin.id},
      {},
      HasPartsBesideMods(loaded, plugin)};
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
