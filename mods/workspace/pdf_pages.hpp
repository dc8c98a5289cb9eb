#pragma once

// What Read makes of a PDF. The environment only hands the file over, so it needs no poppler.

#include "modrail/mod.hpp"

namespace modrail::mods::workspace {

// Throws unless Read's `pages` is missing, empty, or a range that one call may have.
void CheckPages(const Json& input);

// `handed` is the structured result that the environment gave for `input`.
Task<ToolResult> ShowPdf(const Host& host, const Json& input, Json handed);

}  // namespace modrail::mods::workspace
