#pragma once

#include <string>

namespace modrail::mods::web {

// `bytes` in UTF-8. The encoding is taken from a byte-order mark, from `content_type`, or from what
// the start of a page in HTML or XML declares. Failing those, it is UTF-8 or else Windows-1252.
// U+FFFD stands for what is not valid in it.
std::string DecodeText(const std::string& bytes, const std::string& content_type);

}  // namespace modrail::mods::web
