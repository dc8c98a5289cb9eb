#pragma once

// The kinds of command that need no rule, or more than an ordinary one.

#include <string>
#include <vector>

#include "rules/shell/parser.hpp"

namespace re2 {
class RE2;
}  // namespace re2

namespace modrail::rules {

bool AnyWord(shell::Words words, const re2::RE2& regex);
// The arguments that are no options, and the values that are joined to options.
std::vector<shell::Word> PathLikeWords(shell::Words arguments);

// Commands that only look: `ls`, `grep`, `git status` and the like.
bool IsReadOnly(const std::vector<shell::Word>& words);
// Commands that only change the files that they name: `mkdir`, `rm`, `mv` and the like.
bool IsFileEdit(const std::vector<shell::Word>& words);
// Commands that run others in ways that a wildcard cannot vouch for.
bool NeedsExactRule(const std::vector<shell::Word>& words);
// Whether setting this variable cannot change what a command does in any way that matters.
bool IsHarmlessVariable(const std::string& name, bool exported);

}  // namespace modrail::rules
