#pragma once

// Tells a command's flags from its operands. For some programs it knows each flag's other names,
// and which flags take a value.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rules/shell/parser.hpp"

namespace modrail::shell {

struct FlagMeaning {
  enum class Takes { kNothing, kValue, kJoinedValue };  // The last may be left out.
  std::vector<std::string> names;                       // With their dashes, the short ones first.
  Takes takes = Takes::kNothing;
  bool is_ordered = false;  // Whether it overrides, or is overridden by, another of its kind.
  std::string stands_for;   // The letters of the flags that it is short for, as git's -D is.
};

// The flags of one program or subcommand. A table lives as long as the program.
using FlagTable = std::span<const FlagMeaning>;

struct Flag {
  std::string name;                      // As it was written: "-f" or "--force".
  const FlagMeaning* meaning = nullptr;  // Null if it is not known.
  std::size_t word = 0;                  // The index of the word that holds it.
  std::optional<std::string> value;
  bool takes_next_word = false;
};

struct Arguments {
  std::size_t subcommand = 0;  // Its index, or 0 if there is none.
  FlagTable table;             // Empty if the flags are not known, and so neither are their values.
  std::vector<Flag> flags;     // Those behind the subcommand, with joined ones split.
  std::vector<std::size_t> operands;
  bool has_end_of_flags = false;  // Whether there is a "--".
};

// `words` begin with the program's name.
Arguments ReadArguments(Words words);
// Reads all of `words` as the arguments of a program with this table.
Arguments ReadArgumentsBy(FlagTable table, Words words);

// `arguments.flags`, and those that some of them are short for, or that are short for some of them.
std::vector<Flag> FlagsInEffect(const Arguments& arguments);
// Every name that the flag has.
std::span<const std::string> NamesOf(const Flag& flag);

}  // namespace modrail::shell
