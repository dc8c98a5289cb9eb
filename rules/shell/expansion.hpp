#pragma once

// Expands words as bash would, as far as that needs no file: braces, `~`, variables whose values
// are known, and the splitting of those. A pattern stays a pattern, and stands for all its matches.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rules/shell/parser.hpp"

namespace modrail::shell {

// A word's shape is a glob as fnmatch reads it, with this as a segment for any number of folders.
inline constexpr std::string_view kAnyDepth = "\x01";

// What a variable holds or a command prints: one word, or a list such as an array or the paths that
// `find` gives. Never empty.
using Value = std::vector<Word>;

// Gives the value of the variable of this name, or null if that is not known.
using Lookup = std::function<const Value*(const std::string& name)>;

// The words that `word` becomes among a command's arguments.
std::vector<Word> ExpandWord(const Word& word, const Lookup& lookup);

// What `word` becomes in an assignment or as input, where it is neither split nor a pattern.
Value ExpandValue(const Word& word, const Lookup& lookup);

// `word` as a variable would hold it, which is with home in the place of `~`.
Word AsValue(Word word);

// `word` without the start or the end that `trim` names, as in ${name%.txt}.
std::optional<Word> Trimmed(Word word, std::string_view trim);

// An expanded word without its first `length` characters, as for the value in --name=value.
Word Rest(Word word, std::size_t length);

// A word that is exactly `text`.
Word Literal(std::string text);
// A word whose text is not known, but which fits `shape`.
Word Bounded(std::string shape);

std::string EscapeGlob(std::string_view text);
// The path that a shape spells, taking its wildcards for ordinary characters.
std::string Spelling(std::string_view shape);
// Whether the word stands for paths at any depth, of which it may name only some.
bool IsDeep(const Word& word);

}  // namespace modrail::shell
