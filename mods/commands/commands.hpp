#pragma once

#include <optional>
#include <string>
#include <vector>

#include "modrail/mod.hpp"
#include "mods/common/names.hpp"
#include "rules/policy.hpp"

namespace modrail::mods::commands {

// A markdown file that "/name arguments" stands for.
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

  std::string FullName() const { return plugin.empty() ? name : plugin + ":" + name; }
};

// A prompt that names no command is left as it is, since it may begin with a path.
Mod MakeMod(std::vector<SlashCommand> commands);

}  // namespace modrail::mods::commands
