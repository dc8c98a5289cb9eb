#pragma once

// What a tool call would run and touch, as far as can be seen before it runs.

#include <filesystem>
#include <string>
#include <vector>

#include "modrail/base/json.hpp"
#include "mods/shell/parser.hpp"

namespace modrail::mods::permissions {

struct Access {
  enum class Kind { kRead, kWrite, kEnter, kRemove };
  Kind kind = Kind::kRead;
  std::filesystem::path named;  // Absolute, as spelled. Empty if it is known only at run time.
  std::filesystem::path real;   // After symbolic links.
  // Whether it needs a permission of its own, as a file tool's path or a redirection does. The
  // arguments of a command are covered by whatever covers that command.
  bool own = false;
  std::string text;  // The word that it came from, with shell::kUnknown for expansions.
  // A redirection to a pattern or into home, which is never approved by where it seems to lead.
  bool doubtful = false;

  bool writes() const { return kind == Kind::kWrite || kind == Kind::kRemove; }
};

struct Footprint {
  bool is_shell = false;
  bool unreadable = false;  // A command of which nothing can be promised.
  shell::Script script;     // As written.
  std::vector<shell::SimpleCommand> unwrapped;
  std::vector<Access> accesses;
};

// Looks at the file system, briefly, to follow links and expand patterns.
Footprint FootprintOf(const std::string& tool, const Json& input, const std::filesystem::path& cwd,
                      const std::filesystem::path& home);

// Commands that only look: `ls`, `grep`, `git status` and the like.
bool IsReadOnly(const std::vector<shell::Word>& words);
// Commands that only change the files that they name: `mkdir`, `rm`, `mv` and the like.
bool IsFileEdit(const std::vector<shell::Word>& words);
// Commands that run others in ways that a wildcard cannot vouch for.
bool NeedsExactRule(const std::vector<shell::Word>& words);
// Whether setting this variable cannot change what a command does in any way that matters.
bool IsHarmlessVariable(const std::string& name, bool exported);

}  // namespace modrail::mods::permissions
