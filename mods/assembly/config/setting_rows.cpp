// What mods may see and change of the settings.

#include "modrail/base/text.hpp"
#include "mods/assembly/config/loaded.hpp"
#include "mods/settings/settings.hpp"
#include "platform/files.hpp"

namespace modrail::mods::config {
namespace {

using settings::Row;

constexpr const char* kLocalSettings = "settings.local.json";

std::string SourceForMods(const Source& source) {
  if (source.layer == Layer::kProject)
    return fs::path(source.file).filename() == kLocalSettings ? "local" : "project";
  return source.layer == Layer::kUser ? "user" : source.layer == Layer::kFlag ? "flag" : "policy";
}

// None unless somebody waits for ConfigChange.
std::map<std::string, std::string> FilesToWatch(const Loaded& loaded) {
  const auto waits = [](const hooks::Hook& hook) { return hook.event->name == "ConfigChange"; };
  if (!loaded.flags.outer_agent.is_null() ||
      (!loaded.IsHookedByScript(std::string(ConfigChange::kName)) &&
       std::ranges::none_of(loaded.hooks.hooks, waits)))
    return {};
  std::map<std::string, std::string> files;
  for (const Source& source : loaded.settings) {
    if (source.layer != Layer::kFlag)
      files.emplace(source.file, SourceForMods(source) + "_settings");
  }
  if (!loaded.places.claude.empty())
    files.emplace(loaded.places.claude / "settings.json", "user_settings");
  files.emplace(loaded.root / ".claude" / "settings.json", "project_settings");
  files.emplace(loaded.root / ".claude" / kLocalSettings, "local_settings");
  return files;
}

bool HasSetting(const Json& json, const std::vector<std::string>& keys) {
  const Json* place = &json;
  for (const std::string& key : keys) place = &Member(*place, key);
  return !place->is_null();
}

// By key. A manifest's declaration holds over that of its marketplace's entry.
Json DeclaredOptions(const Plugin& plugin) {
  Json options = Json::object();
  for (const Json* declarations : {&plugin.entry.json, &plugin.manifest}) {
    if (const Json& own = Member(*declarations, "userConfig"); own.is_object()) options.update(own);
  }
  return options;
}

void MaskSensitiveOptions(const Plugin& plugin, Json& json) {
  const Json declared = DeclaredOptions(plugin);
  for (const auto& [key, option] : declared.items()) {
    for (const std::string& name : {plugin.name, plugin.id}) {
      if (Member(option, "sensitive") == true &&
          HasSetting(json, {"pluginConfigs", name, "options", key}))
        json["pluginConfigs"][name]["options"][key] = kSecretMask;
    }
  }
}

// A new value goes where the one in force stands, so that it takes effect. What a flag or an
// administrator has set is not for a mod to change.
void FollowValueInForce(const Source& source, std::vector<std::string> keys, Row& row) {
  if (!HasSetting(source.json, keys)) return;
  if (source.layer >= Layer::kFlag) row.lock = "it is set by " + source.file;
  row.source = SourceForMods(source);
  row.file = source.file;
  row.keys = std::move(keys);
}

Row RowOfOption(const Loaded& loaded, const Plugin& plugin, const std::string& key,
                const Json& option) {
  const std::string& type = StringMember(option, "type");
  const std::string& title = StringMember(option, "title");
  Row row{.shown = {.key = Concat(plugin.name, ".", key),
                    .label = title.empty() ? key : title,
                    .kind = type == "boolean" || type == "number" ? type : "text",
                    .value = Member(plugin.option_values, key),
                    .provider = plugin.name},
          .mods = {plugin.name},
          .source = "user",
          .file = loaded.places.claude / "settings.json",
          .keys = {"pluginConfigs", plugin.id, "options", key}};
  if (Member(option, "description").is_string()) row.shown.description = option["description"];
  if (auto choices = FromJson<std::vector<std::string>>(Member(option, "options"));
      choices && !choices.value().empty()) {
    row.shown.kind = "choice";
    row.shown.options = std::move(choices).value();
  }
  if (Member(option, "min").is_number()) row.min = option["min"].get<double>();
  if (Member(option, "max").is_number()) row.max = option["max"].get<double>();
  for (const ModFile& file : loaded.mod_files) {
    if (file.root == plugin.root) row.mods.push_back(file.name);
  }
  for (const Source& source : loaded.settings) {
    for (const std::string& name : {plugin.name, plugin.id}) {
      if (source.layer != Layer::kProject)
        FollowValueInForce(source, {"pluginConfigs", name, "options", key}, row);
    }
  }
  if (loaded.places.claude.empty()) row.lock = "there is no folder for the user's settings";
  return row;
}

// It is the user's choice for this project, so a file that is shared with others stays as it is.
Row RowOfPreference(const Loaded& loaded, ConfigRow shown) {
  const std::string key = shown.key;
  Row row{.shown = std::move(shown),
          .source = "local",
          .file = loaded.root / ".claude" / kLocalSettings,
          .keys = {key}};
  row.shown.provider = "engine";
  for (const Source& source : loaded.settings) {
    if (source.layer >= Layer::kFlag) FollowValueInForce(source, {key}, row);
  }
  if (!IsWithin(RealPath(row.file), RealPath(loaded.root)) && row.lock.empty())
    row.lock = row.file.string() + " leads out of the project";
  return row;
}

// A new value goes to no file.
Row RowOfSession(ConfigRow shown) {
  shown.provider = "engine";
  return {.shown = std::move(shown)};
}

std::vector<Row> OwnRows(const Loaded& loaded) {
  const output_style::Setup& style = loaded.output_style;
  Row mode = RowOfSession({.key = "permissionMode",
                           .label = "Permission mode",
                           .kind = "text",
                           .value = NameOf(loaded.policy.mode)});
  mode.lock = "only the user changes it";
  return {
      RowOfSession(
          {.key = "autoCompact", .label = "Compact when full", .kind = "boolean", .value = true}),
      RowOfSession({.key = "model", .label = "Model", .kind = "text", .value = ""}),
      // Mods read these to choose how they draw.
      RowOfSession({.key = "theme", .label = "Theme", .kind = "text", .value = "dark"}),
      RowOfSession({.key = "verbose", .label = "Verbose", .kind = "boolean", .value = false}),
      std::move(mode),
      RowOfPreference(loaded, {.key = "outputStyle",
                               .label = "Output style",
                               .kind = "choice",
                               .value = style.name.empty() ? "default" : style.name,
                               .options = loaded.output_style_names}),
      RowOfPreference(
          loaded,
          {.key = "language", .label = "Language", .kind = "text", .value = style.language})};
}

}  // namespace

Mod SettingsMod(const Loaded& loaded) {
  settings::Setup setup{.rows = OwnRows(loaded),
                        .has_mods = !loaded.mod_files.empty() && loaded.flags.outer_agent.is_null(),
                        .watched = FilesToWatch(loaded)};
  for (const Source& source : loaded.settings)
    setup.files.push_back({SourceForMods(source), source.file, source.json});
  for (const Plugin& plugin : loaded.plugins) {
    for (settings::File& file : setup.files) MaskSensitiveOptions(plugin, file.json);
    const Json declared = DeclaredOptions(plugin);
    for (const auto& [key, option] : declared.items()) {
      if (Member(option, "sensitive") != true && Member(option, "multiple") != true)
        setup.rows.push_back(RowOfOption(loaded, plugin, key, option));
    }
  }
  for (Row& row : setup.rows) {
    if (!loaded.flags.outer_agent.is_null()) row.lock = "the settings are another agent's";
  }
  return settings::MakeMod(std::move(setup));
}

}  // namespace modrail::mods::config
