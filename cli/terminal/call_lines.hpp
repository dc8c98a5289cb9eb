#pragma once

// Calls in words, safe to print.

#include <span>
#include <string>

#include "views/logged_call.hpp"

namespace modrail::cli {

// What a call does, on one line: its command, path or pattern. A long one is cut to the part around
// `sought`, and if that stands in another member of the input, that member follows.
std::string InputInBrief(const Json& input, std::string_view sought);

// A table with a line for each call. With `is_full`, all of each input follows beneath its line.
void PrintCalls(std::span<const LoggedCall> calls, std::string_view sought, bool is_full);

}  // namespace modrail::cli
