#pragma once

// What a tool call would run and touch, as far as can be seen before it runs.

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "modrail/base/json.hpp"
#include "rules/file_view.hpp"
#include "rules/git_call.hpp"
#include "rules/matches.hpp"
#include "rules/operands.hpp"
#include "rules/shell/flow.hpp"

namespace modrail::rules {

struct Access {
  Use use = Use::kRead;
  std::filesystem::path named;  // Absolute, as spelled. Empty if it is known only at run time.
  std::filesystem::path real;   // After symbolic links.
  // Whether it needs a permission of its own, as a file tool's path or a redirection does. The
  // arguments of a command are covered by a rule that allows that command.
  bool own = false;
  std::string text;  // The word that it came from, with shell::kUnknown for expansions.
  // A redirection to a pattern or into home, which is never approved by where it seems to lead.
  bool doubtful = false;
  std::size_t source = 0;  // The script's command that it comes from.

  bool writes() const { return use == Use::kWrite || use == Use::kRemove; }
};

// Follows the links in `path`, which is absolute.
Access AccessTo(Use use, const std::filesystem::path& path,
                const FileView& files = FileView::Direct());

// Files that a command touches without naming them, and that may take long to find. See reach.hpp.
struct Reach {
  std::size_t source = 0;
  std::filesystem::path directory;
  Operand operand;
  bool matches_dots = false;
  bool is_unexpanded = false;  // Whether the operand is a pattern whose matches are no accesses.
  std::optional<GitCall> git;  // In the place of the operand.
  bool is_vouched = false;     // Whether a rule, a hook or the mode has allowed the command.
};

// What a command's text alone says. It is empty for any other call.
struct ShellText {
  bool is_readable = false;
  shell::Script script;  // As written.
  std::vector<shell::Invocation> invocations;
};

struct Footprint {
  bool is_shell = false;
  bool unreadable = false;                // A command of which nothing can be promised.
  std::shared_ptr<const ShellText> text;  // Never null.
  std::vector<Access> accesses;
  std::vector<Reach> reaches;
  std::set<std::size_t> open_sources;  // The commands that may read more than can be told.
};

// Asks `files` to follow links and expand patterns. That work has a small bound, so it may be done
// on the loop; what would take longer is left in `reaches`.
Footprint FootprintOf(const std::string& tool, const Json& input, const std::filesystem::path& cwd,
                      const std::filesystem::path& home, const FileView& files);

// Whether the tool is one on files, whose input has a path.
bool TakesPath(std::string_view tool);

// Whether the call names any path, so that files have a say in how it is judged.
bool NamesPaths(const std::string& tool, const Json& input, const std::filesystem::path& cwd,
                const std::filesystem::path& home);

// All that judging the call asks of this process's files, and where `more` lead. Without
// a `root` it seeks no worktrees.
PathFacts LookAtPaths(const std::string& tool, const Json& input, const std::filesystem::path& cwd,
                      const std::filesystem::path& home, const std::vector<std::string>& more,
                      const std::filesystem::path& root = {});

// What `command` would run, as far as its text says.
std::shared_ptr<const ShellText> ReadShellText(const std::string& command, const std::string& cwd,
                                               const std::string& home);

// The paths that one match of `word` becomes, which are several if it is split at blanks.
std::vector<std::string> PathsOfMatch(const shell::Word& word, const std::string& match);

}  // namespace modrail::rules
