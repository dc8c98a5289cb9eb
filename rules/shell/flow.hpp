#pragma once

// Follows a script from step to step, to tell with what words and where each command may run.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "rules/shell/parser.hpp"

namespace modrail::shell {

// One way in which a command may run.
struct Invocation {
  std::vector<Word> words;  // Expanded.
  std::vector<Redirect> redirects;
  std::vector<std::string> directories;        // Where it may run. One that is not known is empty.
  std::vector<std::string> assigned_patterns;  // The shapes of those in a loop's list or an array.
  std::size_t source = 0;  // The script's command that it is, or that it comes from.
};

struct Start {
  std::string directory;
  std::string home;
  // Whether to work out what is constant. If not, words stay as they are written.
  bool works_out = true;
};

// All that a script may run, as far as can be seen: each command, what each wrapper in it would
// run, and the scripts that it hands to `eval` or to a shell. Nothing if one of those cannot be
// parsed, comes from an input that is not known, or names its program by an expansion that is not.
// It touches no file, and its work has a bound.
std::optional<std::vector<Invocation>> Follow(const Script& script, const Start& start);

// Where `cd` or `pushd` leads, as an expanded word. Nothing for any other command.
std::optional<Word> DestinationOf(Words words, const std::string& home);

}  // namespace modrail::shell
