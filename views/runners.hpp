#pragma once

// What may run code that it is given. These go by names and shapes, and doubt counts as a yes.

#include <string>

#include "modrail/base/json.hpp"
#include "rules/shell/parser.hpp"

namespace modrail {

// `words` is not empty. `is_fed` says whether a pipe, a file or a here-document is its input.
bool MayRunGivenCode(shell::Words words, bool is_fed);

// For a tool other than Bash, such as an MCP server's.
bool ToolMayRunGivenCode(const std::string& tool, const Json& input);

}  // namespace modrail
