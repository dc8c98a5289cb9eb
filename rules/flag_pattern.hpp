#pragma once

// Compares the flags of a rule and of a command by what they mean, so that Bash(rm -rf *) also
// holds for `rm -f -r x` and `rm x --recursive --force`.

#include <optional>
#include <string>
#include <vector>

#include "rules/shell/parser.hpp"

namespace modrail::rules {

class FlagPattern {
 public:
  // What is left to compare as text.
  struct Remainder {
    std::vector<std::string> patterns;  // With `*` as the wildcard. One must fit.
    std::vector<shell::Word> words;
  };

  FlagPattern() = default;
  // `words` are those of a rule's pattern.
  explicit FlagPattern(shell::Words words);

  // Both without their flags, if the program's flags are known and the command has the pattern's.
  // It may have more only if the pattern has a wildcard.
  std::optional<Remainder> Match(shell::Words command) const;

 private:
  std::vector<shell::Word> words_;
  bool has_wildcard_ = false;
};

}  // namespace modrail::rules
