#include "mods/config/markdown.hpp"

namespace modrail::mods::config {
namespace {

Result<std::vector<std::string>> AllowedTools(const Markdown& markdown) {
  BOOST_OUTCOME_TRY(const Json value, markdown.Value("allowed-tools"));
  if (value.is_string()) return permissions::SplitRules(value.get<std::string>());
  return FromJson<std::vector<std::string>>(value.is_null() ? Json::array() : value);
}

void ReadCommand(Loaded& loaded, const Markdown& markdown) {
  commands::SlashCommand command{
      .name = markdown.file.stem(), .file = markdown.file, .body = markdown.body};
  if (auto rules = AllowedTools(markdown)) {
    command.allowed_tools = std::move(rules).value();
  } else {
    loaded.problems.push_back({markdown.file, "", Problem::Level::kWarning,
                               "its allowed-tools are ignored: " + rules.error().message});
  }
  if (!command.allowed_tools.empty())
    loaded.Distrust(markdown.layer, markdown.file.parent_path(), "commands that allow tools");
  if (const Plugin* plugin = markdown.plugin) {
    command.plugin = plugin->name;
    command.body = Expand(command.body, plugin->Placeholders(), false);
    for (std::string& rule : command.allowed_tools)
      rule = Expand(rule, plugin->Placeholders(), false);
  }
  loaded.commands.push_back(std::move(command));
}

}  // namespace

// Of two commands with one name, the later wins.
void ReadCommands(Loaded& loaded) {
  for (const Markdown& markdown : ReadMarkdownFiles(loaded, "commands"))
    ReadCommand(loaded, markdown);
}

}  // namespace modrail::mods::config
