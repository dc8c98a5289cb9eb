#pragma once

// Programs that take options of their own before a subcommand, as in `git -C . commit`.

#include <cstddef>
#include <vector>

#include "rules/shell/parser.hpp"

namespace modrail::shell {

// The command without some of its program's own options.
struct Reading {
  std::vector<Word> words;
  bool certain = true;  // If not, it rests on a guess of which options take a value.
};

// The readings that differ from `words`. There are few, however many words there are.
std::vector<Reading> WithoutGlobalOptions(Words words);

// The index of the subcommand of a program whose options are known, or else the count of words.
std::size_t SubcommandIndex(Words words);

// Whether the word at `index` is a message for people, such as a commit's, and so holds no option.
bool IsMessage(Words words, std::size_t index);

}  // namespace modrail::shell
