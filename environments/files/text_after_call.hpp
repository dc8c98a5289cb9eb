#pragma once

#include <optional>
#include <string>

#include "modrail/base/json.hpp"

namespace modrail::environments {

struct TextAfter {
  std::string text;
  std::size_t replacements = 0;  // Of an Edit.
};

// What a file that holds `before` would hold after a call of Write or Edit. There is nothing if
// the Edit does not fit the file, or would take it past `bytes_max`.
std::optional<TextAfter> TextAfterCall(const std::string& tool, const Json& input,
                                       const std::string& before, std::size_t bytes_max);

}  // namespace modrail::environments
