// Reads commands/*.md. A command whose limits cannot be honoured is refused when it is used.
#include <absl/strings/str_replace.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/markdown.hpp"

namespace modrail::mods::config {
namespace {

using commands::SlashCommand;

// A list, or one text with commas or spaces.
Result<std::vector<std::string>> ListAt(const Markdown& markdown, const std::string& key) {
  BOOST_OUTCOME_TRY(const Json value, markdown.Value(key));
  if (value.is_string()) return rules::SplitRules(value.get<std::string>());
  return FromJson<std::vector<std::string>>(value.is_null() ? Json::array() : value);
}

Result<void> ReadDisallowedTools(Loaded& loaded, const Markdown& markdown, SlashCommand& command) {
  rules::Policy policy{.root = loaded.policy.root, .home = loaded.policy.home};
  for (const char* key : {"disallowed-tools", "disallowedTools"}) {
    BOOST_OUTCOME_TRY(const auto texts, ListAt(markdown, key));
    for (const std::string& text : texts) {
      auto rule = rules::Rule::Parse(text, rules::Stance::kRestricts,
                                     {loaded.root, loaded.root, policy.home}, markdown.file);
      if (!rule)
        return Error{rule.error().code, Concat("the rule \"", text, "\" ", rule.error().message)};
      policy.deny.push_back(std::move(rule).value());
    }
  }
  // In a sandbox any of them may keep a command from being allowed by itself.
  if (policy.RestrictsReading() || (loaded.policy.containment && !policy.deny.empty()))
    loaded.policy.denied_by_command[kLimitsMark + command.FullName()] = policy.deny;
  if (!policy.deny.empty()) command.limits = policy;
  return Ok();
}

std::optional<std::string> ReadLimitsOfCommand(Loaded& loaded, const Markdown& markdown,
                                               SlashCommand& command) {
  const auto text_at = [&](const char* key) {
    const Result<Json> value = markdown.Value(key);
    return value && value.value().is_string() ? value.value().get<std::string>() : "";
  };
  if (const auto read = ReadDisallowedTools(loaded, markdown, command); !read)
    return "its disallowed-tools cannot be read: " + read.error().message;
  if (const auto hooks = markdown.Value("hooks"); !hooks || !hooks.value().is_null())
    return "modrail does not run the hooks of a command; move them to the settings";
  if (text_at("context") == "fork" && !text_at("agent").empty() &&
      text_at("agent") != "general-purpose")
    return "modrail cannot hold a command to the limits of an agent; remove \"agent\"";
  return std::nullopt;
}

std::optional<std::string> WhyCommandIsOff(const Loaded& loaded, const Markdown& markdown,
                                           const std::string& name) {
  static const RE2 no(R"re((?i)"?(false|no|off|0)"?)re");
  const Result<Json> invocable = markdown.Value("user-invocable");
  if (invocable && RE2::FullMatch(DumpJson(invocable.value()), no)) return "its user-invocable";
  Json choice;
  for (const Source& source : loaded.settings) {
    const Json& given = Member(Member(source.json, "skillOverrides"), name);
    if (!given.is_null()) choice = given;
  }
  if (choice == "off" && markdown.plugin == nullptr) return "skillOverrides";
  return std::nullopt;
}

void ReadCommand(Loaded& loaded, const Markdown& markdown) {
  const auto warn = [&](std::string message) {
    loaded.problems.push_back({markdown.file, "", Problem::Level::kWarning, std::move(message)});
  };
  const std::string path = fs::path(markdown.relative).replace_extension();
  SlashCommand command{
      .name = absl::StrReplaceAll(path, {{"/", ":"}}),
      .plugin = markdown.plugin != nullptr ? markdown.plugin->name : "",
      .file = markdown.file,
      .body = markdown.body,
      .runs_shell = loaded.limits.commands_run_shell || markdown.layer == Layer::kManaged};
  if (auto rules = ListAt(markdown, "allowed-tools")) {
    command.allowed_tools = std::move(rules).value();
  } else {
    warn("its allowed-tools are ignored: " + rules.error().message);
  }
  if (auto names = ListAt(markdown, "arguments")) command.argument_names = std::move(names).value();
  if (markdown.entries.contains("model")) warn("its model is ignored: it runs on the session's");
  command.refusal = ReadLimitsOfCommand(loaded, markdown, command);
  if (command.refusal) warn("the command will be refused: " + *command.refusal);
  if (const auto why = WhyCommandIsOff(loaded, markdown, command.name))
    command.refusal = "it is switched off by " + *why;
  if (!command.allowed_tools.empty())
    loaded.Distrust(markdown.layer, markdown.file.parent_path(), "commands that allow tools");
  Variables placeholders;
  if (const Plugin* plugin = markdown.plugin) {
    placeholders = plugin->Placeholders();
    command.body = Expand(command.body, placeholders, false);
  }
  placeholders["CLAUDE_PROJECT_DIR"] = loaded.root;
  for (std::string& rule : command.allowed_tools) rule = Expand(rule, placeholders, false);
  loaded.commands.push_back(std::move(command));
}

}  // namespace

// Of two commands with one name, the later wins.
void ReadCommands(Loaded& loaded) {
  for (const Markdown& markdown : ReadMarkdownFiles(loaded, "commands"))
    ReadCommand(loaded, markdown);
}

}  // namespace modrail::mods::config
