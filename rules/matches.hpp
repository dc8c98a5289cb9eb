#pragma once

// Finds the files that a shell's pattern stands for, with a bound on the work.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

namespace modrail::rules {

// How many more entries of folders may be looked at.
struct Allowance {
  std::size_t entries = 0;
  std::stop_token stop;
  bool is_spent = false;  // Whether some work was left undone for want of it.

  bool Spend(std::size_t count = 1);
};

// A visitor says whether to go on, and so does each function here.
using EntryVisitor = std::function<bool(const std::filesystem::directory_entry&)>;
using MatchVisitor = std::function<bool(const std::string& match)>;

// A folder that cannot be read has no entries.
bool ForEachEntry(const std::filesystem::path& folder, Allowance& allowance,
                  const EntryVisitor& visit);

struct Pattern {
  std::string shape;  // As in shell/expansion.hpp.
  bool matches_dots = false;
  bool may_end_in_parent = false;  // Whether a last ".." is worth telling of.
};

// Gives each match as the shell would spell it in `directory`.
bool ForEachMatch(const std::filesystem::path& directory, const Pattern& pattern,
                  Allowance& allowance, const MatchVisitor& visit);

// The folders before a shape's first wildcard, as a path.
std::string FixedFolder(std::string_view shape);

}  // namespace modrail::rules
