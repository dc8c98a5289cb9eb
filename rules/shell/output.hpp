#pragma once

#include <optional>

#include "rules/shell/expansion.hpp"

namespace modrail::shell {

// What a command prints, without the last line ends, where its words and its `input` settle or
// bound that: `echo`, `cat` of a here-document, `basename`, `find`, a filter behind `find` and the
// like. `input` is null if it is not known.
std::optional<Value> OutputOf(Words words, const Value* input);

}  // namespace modrail::shell
