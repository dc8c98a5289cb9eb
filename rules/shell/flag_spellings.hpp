#pragma once

// The other ways to write one command's flags, for respelling.hpp.

#include <string>
#include <vector>

#include "rules/shell/parser.hpp"

namespace modrail::shell {

struct FlagSpelling {
  std::string kind;
  std::vector<std::string> words;  // All of the command's, as shell text. Some may be empty.
};

// `words` are as they were written. There is no spelling unless every flag among them is known.
std::vector<FlagSpelling> RespellFlags(Words words);

// Whether the word is written with no quote, expansion or other character that a shell reads.
bool IsBare(const Word& word);

}  // namespace modrail::shell
