#include <set>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/marketplaces.hpp"
#include "platform/files.hpp"

namespace modrail::mods::config {
namespace {

constexpr const char* kManifest = ".claude-plugin/plugin.json";
constexpr const char* kSkillsFolder = "skills-dir";  // In the place of a marketplace's name.

std::string WithOnlyWordCharacters(std::string text, char other) {
  std::ranges::replace_if(text, [](char c) { return !absl::ascii_isalnum(c) && c != '_'; }, other);
  return text;
}

std::array<Node, 2> DeclarationsOf(Loaded& loaded, const Plugin& plugin) {
  return {Node(plugin.manifest, plugin.root / kManifest, loaded.problems),
          loaded.NodeOf(plugin.entry)};
}

// As in Claude Code, a text that is none of its option's `options` counts as unset.
void DropUnlistedChoices(const Node& declarations, Json& options) {
  for (const auto& [key, entry] : declarations["userConfig"].Members()) {
    const Json& choices = Member(entry.json(), "options");
    const Json chosen = Member(options, key);
    if (!choices.is_array() || !chosen.is_string() || chosen == Member(entry.json(), "default") ||
        std::count(choices.begin(), choices.end(), chosen) != 0)
      continue;
    entry.Warn(Concat("is set to none of ", DumpJson(choices), ", so it counts as unset"));
    options.erase(key);
    if (entry["default"]) options[key] = entry["default"].json();
  }
}

// The manifest's defaults, under what the user chose. A project cannot choose for the user.
Json OptionsOf(Loaded& loaded, const Plugin& plugin, const std::string& id) {
  Json options = Json::object();
  for (const Node& declarations : DeclarationsOf(loaded, plugin)) {
    for (const auto& [key, entry] : declarations["userConfig"].Members()) {
      if (entry["default"]) options.emplace(key, entry["default"].json());
    }
  }
  for (const Source& source : loaded.settings) {
    for (const std::string& name : {plugin.name, id}) {
      const Json& chosen = Member(Member(Member(source.json, "pluginConfigs"), name), "options");
      if (source.layer != Layer::kProject && chosen.is_object()) options.update(chosen);
    }
  }
  for (const Node& declarations : DeclarationsOf(loaded, plugin))
    DropUnlistedChoices(declarations, options);
  return options;
}

void ReportDeclarations(const Plugin& plugin, const Node& declarations) {
  static const RE2 known(
      R"(\$schema|_.*|name|displayName|version|description|author|homepage|repository|license|)"
      "keywords|category|tags|metadata|source|strict|defaultEnabled|userConfig|commands|agents|"
      "skills|hooks|mcpServers|lspServers|outputStyles|dependencies|types");
  for (const auto& [key, value] : declarations.Members()) {
    if (!RE2::FullMatch(key, known)) value.Warn("has no effect in modrail");
  }
  for (const auto& [key, entry] : declarations["userConfig"].Members()) {
    if (Member(entry.json(), "required") == true && !plugin.option_values.contains(key))
      entry.Warn(Concat("is required; set it in the settings, under pluginConfigs.", plugin.name,
                        ".options"));
  }
}

// The others may well be read by the plugin's own scripts and skills, so they are only listed.
void ReportFiles(Loaded& loaded, const Plugin& plugin) {
  static const RE2 lacking("workflows|monitors|themes|settings\\.json");
  static const RE2 read_or_plain(
      R"(commands|agents|skills|hooks|bin|SKILL\.md|\.(mcp|lsp)\.json|\.claude-plugin|\.git.*|)"
      "output-styles|(README|LICEN[CS]E|NOTICE|CHANGELOG).*");
  std::error_code ignored;
  std::set<std::string> names;
  for (fs::directory_iterator each(plugin.root, ignored), end; each != end; each.increment(ignored))
    names.insert(each->path().filename());
  const std::string declared = DumpJson(plugin.manifest) + DumpJson(plugin.entry.json);
  for (const std::string& name : names) {
    if (RE2::FullMatch(name, lacking)) {
      loaded.problems.push_back({plugin.root / name, "", Problem::Level::kWarning,
                                 "is a part of plugins that modrail lacks"});
    } else if (!RE2::FullMatch(name, read_or_plain) &&
               declared.find("\"./" + name) == std::string::npos) {
      loaded.switched_off.push_back({"unread", name, plugin.root});
    }
  }
}

// Each is a name, perhaps with its marketplace, or an object that has one.
void ReportMissingDependencies(Loaded& loaded, const Plugin& plugin) {
  for (const Node& declarations : DeclarationsOf(loaded, plugin)) {
    for (const Node& entry : declarations["dependencies"].Elements()) {
      const std::string id =
          (entry.json().is_object() ? entry["name"] : entry).String().value_or("");
      if (std::ranges::count(loaded.plugins, id.substr(0, id.find('@')), &Plugin::name) == 0)
        entry.Warn(
            Concat("the plugin \"", id, "\" is not loaded; enable it, or pass --plugin-dir"));
    }
  }
}

void AddPlugin(Loaded& loaded, const fs::path& root, std::string id, Source entry = {}) {
  Plugin plugin{
      .root = root,
      .manifest = ReadJsonFile(root / kManifest, false, loaded.problems).value_or(Json::object()),
      .entry = std::move(entry),
      .is_managed = loaded.Scalar("enabledPlugins", true)[id].json() == true};
  plugin.name = StringMember(plugin.manifest, "name");
  if (plugin.name.empty())
    plugin.name = id.empty() ? root.filename().string() : id.substr(0, id.rfind('@'));
  const auto same = [&](const Plugin& other) {
    return other.root == root || (!id.empty() && other.name == plugin.name);
  };
  if (std::ranges::any_of(loaded.plugins, same)) return;
  if (id.empty()) id = plugin.name + "@inline";
  plugin.data = loaded.places.claude / "plugins/data" / WithOnlyWordCharacters(id, '-');
  plugin.id = id;
  plugin.option_values = OptionsOf(loaded, plugin, id);
  for (const auto& [key, value] : plugin.option_values.items())
    plugin.options[key] = value.is_string() ? value.get<std::string>() : value.dump();
  for (const Node& declarations : DeclarationsOf(loaded, plugin))
    ReportDeclarations(plugin, declarations);
  ReportFiles(loaded, plugin);
  loaded.plugins.push_back(std::move(plugin));
}

using Choices = std::map<std::string, Node>;  // The entries of enabledPlugins, by id.

void AddInstalled(Loaded& loaded, const std::string& id, const Node& choice) {
  Installation found = FindInstalled(loaded, id);
  if (found.root.empty()) {
    choice.Warn("is enabled but not installed; install it in Claude Code, or pass --plugin-dir");
  } else if (const auto key = WhyMarketplaceIsOff(loaded, found.origin)) {
    choice.Warn("is left out: its marketplace is ruled out by the managed " + *key);
  } else {
    AddPlugin(loaded, RealPath(found.root), id, std::move(found.entry));
  }
}

// A folder of `skills` that has a manifest is a plugin, and needs no installing.
void AddFromSkills(Loaded& loaded, const fs::path& skills, Layer layer, const Choices& choices) {
  std::error_code ignored;
  std::set<fs::path> folders;
  for (const auto& each : fs::directory_iterator(skills, ignored)) folders.insert(each.path());
  for (const fs::path& folder : folders) {
    if (!fs::is_directory(folder, ignored)) continue;
    const auto manifest = ReadJsonFile(folder / kManifest, false, loaded.problems);
    if (!manifest) continue;
    const std::string& name = StringMember(*manifest, "name");
    const std::string id =
        Concat(name.empty() ? folder.filename().string() : name, "@", kSkillsFolder);
    if ((choices.contains(id) ? choices.at(id).json() : Member(*manifest, "defaultEnabled")) ==
        false)
      continue;
    if (const auto key = WhyMarketplaceIsOff(loaded, {{"source", kSkillsFolder}})) {
      loaded.NoteOff("the plugin " + id, *key, folder);
      continue;
    }
    loaded.Distrust(layer, folder, "a plugin");
    AddPlugin(loaded, RealPath(folder), id);
  }
}

}  // namespace

Variables Plugin::Exported() const {
  Variables variables{{"CLAUDE_PLUGIN_ROOT", root}, {"CLAUDE_PLUGIN_DATA", data}};
  for (const auto& [key, value] : options) {
    variables["CLAUDE_PLUGIN_OPTION_" + absl::AsciiStrToUpper(WithOnlyWordCharacters(key, '_'))] =
        value;
  }
  return variables;
}

Variables Plugin::Placeholders() const {
  Variables variables = Exported();
  for (const auto& [key, value] : options) variables["user_config." + key] = value;
  return variables;
}

void Loaded::ForEachPluginPart(const Plugin& plugin, const std::string& key,
                               const std::string& usual,
                               const std::function<void(const Node&)>& read) {
  std::set<fs::path> seen;  // A manifest often names the usual file again.
  const auto read_file = [&](const std::string& name, bool required) {
    const fs::path file = (plugin.root / Expand(name, plugin.Exported(), false)).lexically_normal();
    if (!seen.insert(RealPath(file)).second) return;
    if (const auto json = ReadJsonFile(file, required, problems)) read(Node(*json, file, problems));
  };
  read_file(usual, false);
  for (const Node& declarations : DeclarationsOf(*this, plugin)) {
    const Node named = declarations[key];
    for (const Node& part : named.json().is_array() ? named.Elements() : std::vector{named}) {
      if (part.json().is_string()) {
        read_file(*part.String(), true);
      } else if (part) {
        read(part);
      }
    }
  }
}

void ReadPlugins(Loaded& loaded) {
  if (constexpr const char* kFolders = "CLAUDE_CODE_PLUGIN_DIRS";
      !loaded.Variable(kFolders).empty())
    loaded.problems.push_back({kFolders, "", Problem::Level::kWarning,
                               "has no effect in modrail; pass each folder with --plugin-dir"});
  for (const std::string& directory : loaded.flags.plugin_dirs) {
    const fs::path root = RealPath(loaded.root / directory);
    if (std::error_code ignored; fs::is_directory(root, ignored)) {
      AddPlugin(loaded, root, "");
    } else {
      loaded.problems.push_back({root, "", Problem::Level::kError, "--plugin-dir names no folder"});
    }
  }
  Choices enabled;
  for (const Source& source : loaded.settings) {
    for (const auto& [id, on] : loaded.NodeOf(source)["enabledPlugins"].Members()) {
      if (on.Boolean()) enabled.insert_or_assign(id, on);
      loaded.Distrust(source.layer, source.file, "a choice of plugins");
    }
  }
  for (const auto& [id, on] : enabled) {
    if (on.json() == true && !id.ends_with(Concat("@", kSkillsFolder)))
      AddInstalled(loaded, id, on);
  }
  if (!loaded.flags.outer_agent.is_null()) return;
  const fs::path& claude = loaded.places.claude;
  if (!claude.empty()) AddFromSkills(loaded, claude / "skills", Layer::kUser, enabled);
  if (loaded.root / ".claude" != claude)
    AddFromSkills(loaded, loaded.root / ".claude/skills", Layer::kProject, enabled);
  for (const Plugin& plugin : loaded.plugins) ReportMissingDependencies(loaded, plugin);
}

}  // namespace modrail::mods::config
