#pragma once

#include <absl/strings/ascii.h>

#include <cstdlib>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>

#include "modrail/base/codec.hpp"

namespace modrail::mods {

// Reads a mod's options while it registers. Throws for a key or a value that does not belong.
template <class Options>
Options ReadOptions(const Json& json) {
  auto options = FromJson<Options>(json.is_null() ? Json::object() : json, Strictness::kStrict);
  if (!options) throw std::invalid_argument("bad options: " + options.error().message);
  return std::move(options).value();
}

using Variables = std::map<std::string, std::string>;

struct NoOptions {
  MODRAIL_NO_FIELDS(NoOptions)
};

// Trimmed, since a value from a file often ends in a line break. Empty if unset.
inline std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : std::string(absl::StripAsciiWhitespace(value));
}

}  // namespace modrail::mods
