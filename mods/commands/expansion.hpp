#pragma once

// The text of one use of a command.

#include "mods/commands/commands.hpp"

namespace modrail::mods::commands {

struct Expansion {
  std::string text;
  std::string written;  // Without what its shell calls have printed, which anyone may have written.
};

// Each !`command`, and each block fenced as ```!, runs as a Bash call, under the rules, and its
// output takes its place.
Task<Result<Expansion>> Expanded(Host& host, const SlashCommand& command, std::string arguments,
                                 Starter starter);

// By the tools that the command disallows.
Task<std::optional<std::string>> WhyForbidden(Host& host, const SlashCommand& command,
                                              const ToolCheck& call);

// The command's folder, as the session's tools see it.
std::string FolderThere(const SessionInfo& session, const SlashCommand& command);

// Whether the skill's folder is one that the session's tools cannot see.
bool IsOutOfReach(const SessionInfo& session, const SlashCommand& skill);

}  // namespace modrail::mods::commands
