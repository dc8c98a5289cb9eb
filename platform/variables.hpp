#pragma once

#include <absl/strings/ascii.h>

#include <cstdlib>
#include <map>
#include <string>

namespace modrail {

using Variables = std::map<std::string, std::string>;

// Trimmed, since a value from a file often ends in a line break. Empty if unset.
inline std::string ProcessVariable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : std::string(absl::StripAsciiWhitespace(value));
}

}  // namespace modrail
