#include <absl/strings/str_replace.h>

#include <set>

#include <re2/re2.h>
#include <yaml-cpp/yaml.h>

#include "modrail/base/text.hpp"
#include "mods/config/loaded.hpp"
#include "mods/support/files.hpp"

namespace modrail::mods::config {
namespace {

constexpr std::size_t kCommandBytesMax = 1024 * 1024;

// Only this key is parsed, since others such as `argument-hint: [a] [b]` are often not valid YAML.
std::vector<std::string> AllowedTools(const std::string& front_matter) {
  static const RE2 entry(R"((?m)(^allowed-tools:.*(?:\n[ \t-].*)*))");
  std::string text;
  std::vector<std::string> rules;
  if (!RE2::PartialMatch(front_matter, entry, &text)) return rules;
  const YAML::Node value = YAML::Load(text)["allowed-tools"];
  if (value.IsScalar()) return permissions::SplitRules(value.as<std::string>());
  for (const YAML::Node& each : value) rules.push_back(each.as<std::string>());
  return rules;
}

void ReadCommand(Loaded& loaded, const fs::path& file, const Plugin* plugin, Layer layer) {
  const auto warn = [&](std::string message) {
    loaded.problems.push_back({file, "", Problem::Level::kWarning, std::move(message)});
  };
  const auto bytes = ReadFile(file, kCommandBytesMax, {});
  if (!bytes) return warn(bytes.error().message);
  if (bytes.value().find('\0') != std::string::npos)
    return warn("it is not UTF-8; save it as UTF-8");
  const std::string text =
      absl::StrReplaceAll(ValidUtf8(std::string(WithoutBom(bytes.value()))), {{"\r\n", "\n"}});
  static const RE2 with_front_matter(R"((?s)\s*---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|$)(.*))");
  commands::SlashCommand command{.name = file.stem(), .file = file};
  std::string front_matter;
  if (!RE2::FullMatch(text, with_front_matter, &front_matter, &command.body)) command.body = text;
  try {
    command.allowed_tools = AllowedTools(front_matter);
  } catch (const YAML::Exception& error) {
    warn("its allowed-tools are ignored, as they are not valid YAML: " + error.msg);
  }
  if (!command.allowed_tools.empty())
    loaded.Distrust(layer, file.parent_path(), "commands that allow tools");
  if (plugin != nullptr) {
    command.plugin = plugin->name;
    command.body = Expand(command.body, plugin->Placeholders(), false);
    for (std::string& rule : command.allowed_tools)
      rule = Expand(rule, plugin->Placeholders(), false);
  }
  loaded.commands.push_back(std::move(command));
}

// Adds `path` if it is a markdown file, or else those beneath it.
void FindMarkdown(const fs::path& path, std::set<fs::path>& files) {
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored)) files.insert(path.lexically_normal());
  for (fs::recursive_directory_iterator
           each(path, fs::directory_options::skip_permission_denied, ignored),
       end;
       each != end; each.increment(ignored)) {
    if (each->path().extension() == ".md") files.insert(each->path().lexically_normal());
  }
}

}  // namespace

// Of two commands with one name, the later wins.
void ReadCommands(Loaded& loaded) {
  const auto read_all = [&](const std::vector<fs::path>& places, const Plugin* plugin,
                            Layer layer) {
    std::set<fs::path> files;
    for (const fs::path& place : places) FindMarkdown(place, files);
    for (const fs::path& file : files) ReadCommand(loaded, file, plugin, layer);
  };
  for (const Plugin& plugin : loaded.plugins) {
    std::vector<fs::path> places{plugin.root / "commands"};
    for (const Json& named : Member(plugin.manifest, "commands")) {
      if (named.is_string()) places.push_back(plugin.root / named.get<std::string>());
    }
    read_all(places, &plugin, Layer::kUser);
  }
  const Places& places = loaded.places;
  for (const fs::path& folder : {places.claude, places.config}) {
    if (!folder.empty()) read_all({folder / "commands"}, nullptr, Layer::kUser);
  }
  if (loaded.root / ".claude" != places.claude)
    read_all({loaded.root / ".claude/commands"}, nullptr, Layer::kProject);
  read_all({loaded.root / ".modrail/commands"}, nullptr, Layer::kProject);
}

}  // namespace modrail::mods::config
