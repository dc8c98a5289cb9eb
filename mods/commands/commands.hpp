#pragma once

#include <string>
#include <vector>

#include "modrail/mod.hpp"

namespace modrail::mods::commands {

inline constexpr const char* kModName = "commands";
// Its state: the allow rules of the command that the present run began with.
inline constexpr const char* kGrantsKey = "allowed_tools";

// A markdown file that "/name arguments" stands for.
struct SlashCommand {
  std::string name;
  std::string plugin;  // If it has one, "/plugin:name" names it too.
  std::string file;
  std::string body;
  std::vector<std::string> allowed_tools;
};

// A prompt that names no command is left as it is, since it may begin with a path.
Mod MakeMod(std::vector<SlashCommand> commands);

}  // namespace modrail::mods::commands
