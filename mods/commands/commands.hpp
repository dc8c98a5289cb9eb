#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "modrail/mod.hpp"
#include "mods/common/names.hpp"
#include "rules/policy.hpp"

namespace modrail::mods::commands {

// A markdown file that "/name arguments" stands for, and that the model may load by the tool Skill.
// A skill is one with a folder of its own.
struct SlashCommand {
  std::string name;  // With its folders, as in "web:deploy".
  std::string plugin;
  std::string file;
  std::string body;
  std::vector<std::string> allowed_tools;
  std::vector<std::string> argument_names;
  std::optional<rules::Policy> limits;  // Its deny rules, if it disallows any tools.
  std::optional<std::string> refusal;   // Why it cannot be used.
  bool runs_shell = true;

  std::string folder;  // Empty unless it is a skill.
  std::string alias;   // The name that a skill gives itself.
  std::string description;
  std::string argument_hint;
  bool is_for_user = true;
  bool is_for_model = true;
  bool has_hooks = false;
  // If there are any, the model is told of it once it has touched a file that they cover.
  std::vector<std::string> paths;
  std::string paths_base;
  std::string model;  // "PROVIDER/NAME", or the bare name of one of Anthropic's.
  std::string effort;
  std::string agent;  // The type of subagent that it runs in, if it forks.

  std::string source;  // These two are for `skill.prompt`.
  Json front_matter = Json::object();

  std::string FullName() const { return plugin.empty() ? name : plugin + ":" + name; }
  bool is_skill() const { return !folder.empty(); }
};

enum class Starter { kUser, kModel };

struct Setup {
  std::vector<SlashCommand> commands;
  std::size_t listing_bytes_max = 0;
  std::function<Task<rules::Policy>(Host&)> policy_of;
  // The skills of a folder within the project, which neither permit nor run anything. It blocks.
  std::function<std::vector<SlashCommand>(const std::filesystem::path&)> skills_in;
};

// Whether the body has a call for the shell.
bool CallsShell(const std::string& body);
// Those calls, as they are written.
std::vector<std::string> ShellCallsOf(const std::string& body);

// A prompt that names no command is left as it is, since it may begin with a path.
Mod MakeMod(Setup setup);

}  // namespace modrail::mods::commands
