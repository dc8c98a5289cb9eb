#pragma once

// Reads a bash command line far enough to list every simple command that it could run. Where it
// cannot be sure of that, it gives up.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace modrail::mods::shell {

// Stands in a word for a part that is known only when the command runs.
inline constexpr char kUnknown = '\x01';

struct Word {
  std::string text;      // After quote removal, with kUnknown for each expansion.
  std::string raw;       // As it was written.
  bool pattern = false;  // It has an unquoted `*`, `?` or `[...]`.

  bool dynamic() const { return text.find(kUnknown) != std::string::npos; }
};

struct Redirect {
  Word target;
  bool writes = false;
};

struct SimpleCommand {
  std::vector<std::string> assigned;  // The names of its leading assignments.
  std::vector<Word> words;            // None for a bare assignment or redirection.
  std::vector<Redirect> redirects;    // To and from files only.
};

struct Script {
  // In no promised order, from any depth: substitutions, groups, loops, functions, here-documents.
  std::vector<SimpleCommand> commands;
  // Whether it has arithmetic on variables, through which bash may run text that they hold.
  bool evaluates = false;
};

std::optional<Script> Parse(std::string_view source);

}  // namespace modrail::mods::shell
