#pragma once

#include <absl/strings/ascii.h>

#include <algorithm>
#include <string_view>

namespace modrail::engine {

// Whether `name` is 1 to `length_max` letters, digits and characters of `punctuation`.
inline bool IsName(std::string_view name, std::string_view punctuation, std::size_t length_max) {
  return !name.empty() && name.size() <= length_max && std::ranges::all_of(name, [&](char c) {
    return absl::ascii_isalnum(c) || punctuation.find(c) != std::string_view::npos;
  });
}

}  // namespace modrail::engine
