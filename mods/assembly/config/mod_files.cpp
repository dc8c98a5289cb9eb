// The mods that flags and plugins name.

#include "modrail/base/text.hpp"
#include "mods/assembly/config/mod_checks.hpp"
#include "mods/common/secret_options.hpp"

namespace modrail::mods::config {
namespace {

constexpr std::array<std::string_view, 5> kConfigurableMods{"anthropic", "context", "openai",
                                                            "script", "workspace"};

std::optional<std::string> WhyNoModFile(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored)) return std::nullopt;
  return fs::is_directory(path, ignored) ? "is a folder; name the mod's file, or use --plugin-dir"
                                         : "does not exist";
}

// One that is declared and has no value is an empty text, as in Claude Code.
Json OptionsForModule(const Plugin& plugin) {
  Json options = plugin.option_values;
  const Json& declared = Member(plugin.manifest, "userConfig");
  if (!declared.is_object()) return options;
  for (const auto& [key, entry] : declared.items()) options.emplace(key, "");
  return options;
}

// The manifest or the marketplace's entry may call an option sensitive.
std::vector<std::string> OptionsToRecord(const Plugin& plugin) {
  std::vector<std::string> keys;
  const Json options = OptionsForModule(plugin);
  for (const auto& [key, value] : options.items()) {
    const Json& own = Member(Member(plugin.manifest, "userConfig"), key);
    const Json& listed = Member(Member(plugin.entry.json, "userConfig"), key);
    if ((own.is_object() || listed.is_object()) && Member(own, "sensitive") != true &&
        Member(listed, "sensitive") != true && !MayBeSecretOption(key, value))
      keys.push_back(key);
  }
  return keys;
}

bool DependsOn(const Plugin& plugin, const Plugin& other) {
  for (const Json* declarations : {&plugin.manifest, &plugin.entry.json}) {
    for (const Json& entry : Member(*declarations, "dependencies")) {
      const std::string id =
          entry.is_string() ? entry.get<std::string>() : StringMember(entry, "name");
      if (&plugin != &other && id.substr(0, id.find('@')) == other.name) return true;
    }
  }
  return false;
}

// As in Claude Code, a plugin's mods wait for those of all that depend on it, and so stand beneath
// them. In a circle, the first goes first.
void PutDependenciesBeneath(Loaded& loaded) {
  std::vector<const Plugin*> left;
  left.reserve(loaded.plugins.size());
  for (const Plugin& plugin : loaded.plugins) left.push_back(&plugin);
  const auto is_free = [&](const Plugin* plugin) {
    return std::ranges::none_of(left,
                                [&](const Plugin* each) { return DependsOn(*each, *plugin); });
  };
  std::map<fs::path, std::size_t> places;
  while (!left.empty()) {
    auto next = std::ranges::find_if(left, is_free);
    if (next == left.end()) next = left.begin();
    places.emplace((*next)->root, places.size());
    left.erase(next);
  }
  std::multimap<std::size_t, ModFile> placed;
  for (ModFile& file : loaded.mod_files) {
    const std::size_t place = places[file.root];
    placed.emplace(place, std::move(file));
  }
  loaded.mod_files.clear();
  for (auto& [place, file] : placed) loaded.mod_files.push_back(std::move(file));
}

void ReadModOptions(Loaded& loaded) {
  for (const Source& source : loaded.settings) {
    if (source.is_claudes) continue;
    for (const auto& [name, options] : loaded.NodeOf(source)["mods"].Members()) {
      const auto file = std::ranges::find(loaded.mod_files, name, &ModFile::name);
      if (file == loaded.mod_files.end() && std::ranges::count(kConfigurableMods, name) == 0) {
        options.Warn(
            "names no mod that takes options; those are anthropic, context, openai, script, "
            "workspace, and any given by --mod");
      } else if (!options.Members().empty()) {
        (file != loaded.mod_files.end() ? file->options : loaded.mod_options[name])
            .merge_patch(options.json());
        if (name != "context") loaded.Distrust(source.layer, source.file, "mod options");
      }
    }
  }
}

}  // namespace

void ReadModules(Loaded& loaded, const Plugin& plugin, const Node& modules) {
  for (int count = 0; const Node& module : modules.AsGuard().Elements()) {
    const auto given = module.String();
    if (!given) continue;
    const fs::path folder = fs::path(module.file()).parent_path();
    const fs::path path = ((folder.filename() == ".claude-plugin" ? plugin.root : folder) / *given)
                              .lexically_normal();
    if (const auto problem = WhyNoModFile(path)) {
      module.Report(Concat(path.string(), " ", *problem));
      continue;
    }
    loaded.mod_files.push_back(
        {.path = path,
         .name = ++count == 1 ? plugin.name : Concat(plugin.name, "-", count),
         .root = plugin.root,
         .options = OptionsForModule(plugin),
         .environment = plugin.Exported(),
         .recorded_options = OptionsToRecord(plugin)});
  }
}

void ReadModFiles(Loaded& loaded) {
  std::vector<ModFile> named;
  for (const std::string& given : loaded.flags.mods) {
    const fs::path path = (loaded.root / given).lexically_normal();
    if (const auto problem = WhyNoModFile(path)) {
      loaded.problems.push_back({path, "--mod", Problem::Level::kError, *problem});
    } else if (std::ranges::count(named, path, &ModFile::path) == 0) {
      named.push_back({.path = path, .name = NameOfMod(path)});
    }
  }
  PutDependenciesBeneath(loaded);
  loaded.mod_files.insert(loaded.mod_files.begin(), named.begin(), named.end());
  SeatModsInTiers(loaded);
  ReadModOptions(loaded);
  if (loaded.flags.outer_agent.is_null()) CheckUses(loaded);
  for (ModFile& file : loaded.mod_files) {
    file.fail_closed = loaded.flags.fail_closed;
    file.cache = loaded.places.cache;
    file.environment.insert(loaded.env.begin(), loaded.env.end());
    for (const auto& [name, role] : loaded.roles) {
      if (role.model) file.role_models[name] = *role.model;
    }
    file.classic_fields = {{"permission_mode", NameOf(loaded.policy.mode)}};
    if (!loaded.hooks.main_agent.empty())
      file.classic_fields["agent_type"] = loaded.hooks.main_agent;
    if (loaded.flags.outer_agent.is_object()) file.classic_fields.update(loaded.flags.outer_agent);
  }
}

std::vector<Mod> LoadMods(const Loaded& loaded) {
  std::vector<Mod> mods;
  std::ranges::transform(loaded.mod_files, std::back_inserter(mods), LoadMod);
  return mods;
}

}  // namespace modrail::mods::config
