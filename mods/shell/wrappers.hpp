#pragma once

// Programs that run another command, such as `nohup`, `sudo`, `xargs` and `sh -c`.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mods/shell/parser.hpp"

namespace modrail::mods::shell {

using Words = std::span<const Word>;

// The name of the program, without its folder.
std::string ProgramOf(Words words);

// `words` without the wrappers that change nothing of what is run: what an allow rule must cover.
Words WithoutPlainWrappers(Words words);

// All that a script may run, as far as can be seen: each command, what each wrapper in it would
// run, and the scripts that it hands to `eval` or to a shell. Nothing if one of those cannot be
// parsed, comes from a shell's input, or names its program by an expansion.
std::optional<std::vector<SimpleCommand>> Unwrap(const Script& script);

}  // namespace modrail::mods::shell
