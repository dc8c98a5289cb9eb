// Reads commands/*.md and skills/*/SKILL.md. One whose limits cannot be honoured is refused when it
// is used.
#include <absl/strings/str_replace.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/markdown.hpp"
#include "mods/common/model_aliases.hpp"
#include "mods/permissions/permissions.hpp"
#include "platform/files.hpp"

namespace modrail::mods::config {
namespace {

using commands::SlashCommand;

constexpr std::array<std::string_view, 17> kCommandKeys{"name",
                                                        "description",
                                                        "when_to_use",
                                                        "argument-hint",
                                                        "arguments",
                                                        "allowed-tools",
                                                        "disallowed-tools",
                                                        "disallowedTools",
                                                        "disable-model-invocation",
                                                        "user-invocable",
                                                        "hide-from-slash-command-tool",
                                                        "model",
                                                        "effort",
                                                        "context",
                                                        "agent",
                                                        "hooks",
                                                        "paths"};

void WarnOfCommand(Loaded& loaded, const Markdown& markdown, std::string message) {
  loaded.problems.push_back({markdown.file, "", Problem::Level::kWarning, std::move(message)});
}

Result<void> ReadDisallowedTools(Loaded& loaded, const Markdown& markdown, SlashCommand& command) {
  rules::Policy policy{.root = loaded.policy.root, .home = loaded.policy.home};
  for (const char* key : {"disallowed-tools", "disallowedTools"}) {
    BOOST_OUTCOME_TRY(const auto texts, markdown.List(key));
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
  if (const auto read = ReadDisallowedTools(loaded, markdown, command); !read)
    return "its disallowed-tools cannot be read: " + read.error().message;
  for (const char* key : {"hooks", "disable-model-invocation", "context", "agent"}) {
    if (const auto value = markdown.Value(key); !value)
      return Concat("its ", key, " cannot be read: ", value.error().message);
  }
  const Json hooks = markdown.Value("hooks").value();
  command.has_hooks = !hooks.empty();
  if (command.has_hooks)
    loaded.skill_hooks.push_back({markdown.file, markdown.layer, markdown.plugin, hooks});
  return std::nullopt;
}

void ReadAudience(const Loaded& loaded, const Markdown& markdown, SlashCommand& command) {
  static const RE2 no("(?i)false|no|off|0");
  const auto is_set = [&](const char* key) {
    return !markdown.Text(key).empty() && !RE2::FullMatch(markdown.Text(key), no);
  };
  command.is_for_user = !RE2::FullMatch(markdown.Text("user-invocable"), no);
  command.is_for_model =
      !is_set("disable-model-invocation") && !is_set("hide-from-slash-command-tool");
  Json choice;
  for (const Source& source : loaded.settings) {
    const Json& given = Member(Member(source.json, "skillOverrides"), command.name);
    if (!given.is_null() && markdown.plugin == nullptr) choice = given;
  }
  if (choice == "off") command.refusal = "it is switched off by skillOverrides";
  if (choice == "name-only") command.description.clear();
  if (choice == "user-invocable-only") command.is_for_model = false;
}

// Without one of its own, a file is described by its first line.
void ReadDescription(const Markdown& markdown, SlashCommand& command) {
  static const RE2 first_line(R"([\s#]*(.*))");
  static const RE2 space(R"(\s+)");
  std::string text = markdown.Text("description");
  if (text.empty()) RE2::PartialMatch(markdown.body, first_line, &text);
  text += " " + markdown.Text("when_to_use");
  RE2::GlobalReplace(&text, space, " ");
  command.description = std::string(absl::StripAsciiWhitespace(text));
  command.argument_hint = markdown.Text("argument-hint");
  if (const auto words = markdown.List("argument-hint"); words && command.argument_hint.empty()) {
    for (const std::string& word : words.value()) command.argument_hint += Concat("[", word, "]");
  }
}

void ReadModelOfCommand(Loaded& loaded, const Markdown& markdown, SlashCommand& command) {
  const std::string name = markdown.Text("model");
  const ModelRole role = loaded.roles.contains(name) ? loaded.roles.at(name) : ModelRole();
  command.effort = markdown.Text("effort");
  if (command.effort.empty()) command.effort = role.effort.value_or("");
  if (role.model) {
    command.model = *role.model;
  } else if (name.find('/') != std::string::npos) {
    command.model = name;
    loaded.Distrust(markdown.layer, markdown.file, "a choice of provider");
  } else if (name.starts_with("claude-") || IsModelAlias(name)) {
    command.model = name;
  } else if (!name.empty() && name != "inherit") {
    WarnOfCommand(loaded, markdown,
                  Concat("its model is ignored: write PROVIDER/NAME, or give the role \"", name,
                         "\" a model"));
  }
}

void ReadFork(Loaded& loaded, const Markdown& markdown, SlashCommand& command) {
  const std::string context = markdown.Text("context");
  if (context != "fork") {
    if ((!context.empty() && context != "inline") || !markdown.Text("agent").empty())
      WarnOfCommand(loaded, markdown, "it runs in no subagent; for that, write context: fork");
    return;
  }
  command.agent = markdown.Text("agent").empty() ? "general-purpose" : markdown.Text("agent");
  if (const std::string own = Concat(command.plugin, ":", command.agent);
      loaded.agents.contains(own))
    command.agent = own;
  if (command.agent != "general-purpose" && command.agent != "Explore" && command.agent != "Plan" &&
      !loaded.agents.contains(command.agent)) {
    WarnOfCommand(loaded, markdown,
                  Concat("it will be refused unless a mod adds the agent \"", command.agent, "\""));
  }
}

void ReadGrants(Loaded& loaded, const Markdown& markdown, SlashCommand& command) {
  if (auto rules = markdown.List("allowed-tools")) {
    command.allowed_tools = std::move(rules).value();
  } else {
    WarnOfCommand(loaded, markdown, "its allowed-tools are ignored: " + rules.error().message);
  }
  ReportMissingTools(loaded, markdown, "allowed-tools", command.allowed_tools);
  const fs::path folder = markdown.file.parent_path();
  if (!command.allowed_tools.empty())
    loaded.Distrust(markdown.layer, folder,
                    command.is_skill() ? "a skill that allows tools" : "commands that allow tools");
  if (command.is_skill() && command.runs_shell && commands::CallsShell(command.body))
    loaded.Distrust(markdown.layer, folder, "a skill that runs commands");
  Variables placeholders;
  if (const Plugin* plugin = markdown.plugin) {
    placeholders = plugin->Placeholders();
    command.body = Expand(command.body, placeholders, false);
  }
  placeholders["CLAUDE_PROJECT_DIR"] = loaded.root;
  placeholders["CLAUDE_SKILL_DIR"] = folder;
  for (std::string& rule : command.allowed_tools) rule = Expand(rule, placeholders, false);
}

void ReadPathsOfCommand(Loaded& loaded, const Markdown& markdown, SlashCommand& command) {
  const bool is_projects = markdown.layer == Layer::kProject && command.is_skill();
  command.paths_base = is_projects
                           ? fs::path(command.folder).parent_path().parent_path().parent_path()
                           : loaded.root;
  if (auto paths = PathsIn(markdown.entries)) {
    command.paths = std::move(paths).value();
  } else {
    WarnOfCommand(loaded, markdown, "it is listed for all files, as " + paths.error().message);
  }
}

SlashCommand ReadCommand(Loaded& loaded, const Markdown& markdown, bool is_skill) {
  const std::string path =
      is_skill ? markdown.relative : fs::path(markdown.relative).replace_extension();
  SlashCommand command{
      .name = is_skill ? absl::StrReplaceAll(path, {{" ", "-"}})
                       : absl::StrReplaceAll(path, {{"/", ":"}}),
      .plugin = markdown.plugin != nullptr ? markdown.plugin->name : "",
      .file = markdown.file,
      .body = markdown.body,
      .runs_shell = loaded.limits.commands_run_shell || markdown.layer == Layer::kManaged,
      .folder = is_skill ? markdown.file.parent_path() : "",
      .alias = is_skill ? markdown.Text("name") : ""};
  command.source = markdown.plugin != nullptr ? "plugin" : SourceNameOf(markdown.layer);
  for (const auto& [key, value] : markdown.entries) {
    if (value) command.front_matter[key] = value.value();
    if (std::ranges::count(kCommandKeys, key) == 0) ReportUnreadKey(loaded, markdown, key);
  }
  if (auto names = markdown.List("arguments")) command.argument_names = std::move(names).value();
  command.refusal = ReadLimitsOfCommand(loaded, markdown, command);
  if (command.refusal)
    WarnOfCommand(loaded, markdown, "the command will be refused: " + *command.refusal);
  for (const auto read : {ReadGrants, ReadModelOfCommand, ReadFork, ReadPathsOfCommand})
    read(loaded, markdown, command);
  ReadDescription(markdown, command);
  ReadAudience(loaded, markdown, command);
  return command;
}

// Of two with one name, the later wins. But nothing takes the place of an administrator's.
void AddCommand(Loaded& loaded, SlashCommand command) {
  const auto same = std::ranges::find(loaded.commands, command.FullName(), &SlashCommand::FullName);
  if (same == loaded.commands.end()) return loaded.commands.push_back(std::move(command));
  const auto is_managed = [&](const SlashCommand& each) {
    return !loaded.places.managed.empty() && IsWithin(each.file, loaded.places.managed);
  };
  if (!is_managed(*same) || is_managed(command)) std::swap(*same, command);
  loaded.NoteOff("this file", same->file, command.file);
}

// An agent's prompt gains the text of the skills that its file names.
void PreloadSkills(Loaded& loaded, AgentFile& agent) {
  for (const std::string& name : agent.skills) {
    const auto skill = std::ranges::find_if(loaded.commands, [&](const SlashCommand& each) {
      return each.FullName() == name ||
             (agent.plugin != nullptr && each.plugin == agent.plugin->name && each.name == name);
    });
    if (skill == loaded.commands.end() || skill->refusal || !skill->is_for_model || skill->limits ||
        skill->has_hooks) {
      loaded.problems.push_back({agent.file, "skills", Problem::Level::kWarning,
                                 Concat("\"", name,
                                        "\" is left out: it must be a skill for the model, without "
                                        "hooks or disallowed-tools")});
      continue;
    }
    const std::string folder = fs::path(skill->file).parent_path();
    agent.definition.prompt =
        Concat(agent.definition.prompt.value_or(""), "\n\nThe skill ", name, ", from ", folder,
               ":\n\n", Expand(skill->body, {{"CLAUDE_SKILL_DIR", folder}}, false));
  }
}

bool HasSkillsFolder(const fs::path& folder) {
  return std::ranges::any_of(std::array{".claude", ".agents", ".modrail"}, [&](const char* own) {
    std::error_code ignored;
    return fs::is_directory(folder / own / "skills", ignored);
  });
}

// As much of it as is needed to read a skill.
Loaded ScratchOf(const Loaded& loaded) {
  return {.root = loaded.root,
          .places = loaded.places,
          .settings = loaded.settings,
          .limits = loaded.limits,
          .policy = loaded.policy};
}

// Nobody was asked to trust these, since they are found only while the session runs.
std::vector<SlashCommand> NestedSkills(Loaded scratch, const fs::path& folder) {
  std::vector<SlashCommand> skills;
  for (const Markdown& markdown : ReadSkillFilesIn(scratch, folder)) {
    SlashCommand& skill = skills.emplace_back(ReadCommand(scratch, markdown, true));
    const fs::path real = RealPath(markdown.file);
    const bool is_plain =
        real.extension() == ".md" && IsWithin(real, RealPath(scratch.root)) &&
        !scratch.policy.Forbids({"Read", "", {{"file_path", markdown.file}}, true, scratch.root});
    if (!is_plain) skill.refusal = "it is denied, or a link out of the project";
    if (skill.has_hooks || skill.limits || commands::CallsShell(skill.body))
      skill.refusal =
          Concat("for its hooks, limits or shell calls, start modrail in ", folder.native());
    skill.allowed_tools.clear();
    skill.model.clear();
    if (skill.paths.empty()) skill.paths = {"**"};
  }
  return skills;
}

// A hundredth of the context, at four bytes a token.
std::size_t ListingBudget(const Loaded& loaded) {
  std::size_t bytes = 0;
  if (absl::SimpleAtoi(loaded.Variable("SLASH_COMMAND_TOOL_CHAR_BUDGET"), &bytes)) return bytes;
  return loaded.flags.context_window.value_or(200'000) * 4 / 100;
}

}  // namespace

void ReadCommands(Loaded& loaded) {
  for (const Markdown& markdown : ReadMarkdownFiles(loaded, "commands"))
    AddCommand(loaded, ReadCommand(loaded, markdown, false));
  for (const Markdown& markdown : ReadSkillFiles(loaded))
    AddCommand(loaded, ReadCommand(loaded, markdown, true));
  for (auto& [name, agent] : loaded.agents) PreloadSkills(loaded, agent);
}

Mod CommandsMod(const Loaded& loaded) {
  const auto skills_in = [scratch = std::make_shared<const Loaded>(ScratchOf(loaded))](
                             const fs::path& folder) {
    return HasSkillsFolder(folder) ? NestedSkills(*scratch, folder) : std::vector<SlashCommand>();
  };
  return commands::MakeMod({loaded.commands, ListingBudget(loaded),
                            std::bind_front(permissions::PolicyInForce, loaded.policy), skills_in});
}

void ListSkillsIn(const Loaded& loaded, const fs::path& folder, std::vector<ActiveEntry>& active) {
  if (!HasSkillsFolder(folder)) return;
  for (const SlashCommand& skill : NestedSkills(ScratchOf(loaded), folder)) {
    active.push_back(
        skill.refusal ? ActiveEntry{"off", Concat(skill.name, ": ", *skill.refusal), skill.file}
                      : ActiveEntry{"skill", skill.name + ", once a file in its folder is touched",
                                    skill.file});
  }
}

void ListCommands(const Loaded& loaded, std::vector<ActiveEntry>& active) {
  for (const SlashCommand& command : loaded.commands) {
    const bool is_off = command.refusal || (!command.is_for_user && !command.is_skill());
    const char* kind = command.is_skill() ? "skill" : "command";
    active.push_back({is_off ? "off" : kind,
                      Concat(command.is_for_user || is_off ? "/" : "", command.FullName()),
                      command.file});
    if (!command.is_skill() || is_off) continue;
    if (!command.argument_hint.empty())
      active.push_back({"takes", command.argument_hint, command.file});
    if (!command.description.empty())
      active.push_back({"about", command.description, command.file});
  }
}

}  // namespace modrail::mods::config
