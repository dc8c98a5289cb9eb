#pragma once

// The shell parser and the syntax of rules, for guards. See docs/writing-mods.md. A shared-object
// mod finds both in the program, and one that is linked needs modrail::mods.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "modrail/mod.hpp"

namespace modrail::mods {

struct ShellRedirect {
  std::string path;
  bool writes = false;
  MODRAIL_FIELDS(ShellRedirect, path, writes)
};

// One simple command. Its words have lost their quotes, and have the values that the line itself
// gives them. Home is "~", a pattern stays a pattern, and any other word is as it was written.
struct ShellCommand {
  std::string program;  // Without its folder. Empty if there are only redirections.
  std::vector<std::string> args;
  // Past the global options, if the program is known to have subcommands.
  std::optional<std::string> subcommand;
  // Those behind the subcommand, split, and without values. Where the program's flags are known,
  // each is here under all its names: "-f" brings "--force".
  std::vector<std::string> flags;
  // The other words behind the subcommand. Where the flags are not known, so are their values.
  std::vector<std::string> operands;
  std::vector<ShellRedirect> redirects;  // To and from files.
  bool is_known = true;                  // False if some word is known only when it runs.
  MODRAIL_FIELDS(ShellCommand, program, args, subcommand, flags, operands, redirects, is_known)

  bool HasFlag(std::string_view flag) const;
};

struct ShellLine {
  // From any depth. A wrapper such as `sudo` or `sh -c` is followed by what it runs, and a command
  // whose variables have several values is here with each.
  std::vector<ShellCommand> commands;
  bool is_complete = true;  // If not, it may run commands that are not listed.
  bool is_known = true;     // Whether it is complete, and each of its commands is known.
  MODRAIL_FIELDS(ShellLine, commands, is_complete, is_known)
};

// What bash would run for `command`, as far as its text says. It is pure, takes any bytes, has a
// bound on its work, and may be called on any thread.
ShellLine ParseShell(std::string_view command);

// Selects the calls that any of `rules` is about, such as "Bash(git push *)" or "Edit(src/**)", on
// an event that has a tool and an input. Doubt selects. Paths are measured from the session's
// project, and links are not followed. It throws for a rule that is bad or can never match. The
// matcher is for the session of `on` alone.
Matcher MatchRules(const Registrar& on, const std::vector<std::string>& rules);

}  // namespace modrail::mods
