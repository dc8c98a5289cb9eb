#pragma once

#include <string>

#include "modrail/base/result.hpp"

namespace modrail::mods::web {

// What a reader would see of a page in UTF-8, as Markdown. It blocks, for some seconds at most, and
// loads libxml2 at its first call.
Result<std::string> MarkdownOfHtml(const std::string& html);

}  // namespace modrail::mods::web
