#pragma once

#include <absl/strings/ascii.h>

#include <algorithm>
#include <chrono>
#include <string_view>

namespace modrail::engine {

// The kind of effect whose value is what a handler has read of a reply's stream.
inline constexpr std::string_view kPiecesEffect = "step.pieces";

// Whether `name` is 1 to `length_max` letters, digits and characters of `punctuation`.
inline bool IsName(std::string_view name, std::string_view punctuation, std::size_t length_max) {
  return !name.empty() && name.size() <= length_max && std::ranges::all_of(name, [&](char c) {
    return absl::ascii_isalnum(c) || punctuation.find(c) != std::string_view::npos;
  });
}

// `milliseconds` within 0 and a year, which is far from overflow.
inline std::chrono::milliseconds BoundedDelay(std::int64_t milliseconds) {
  return std::clamp<std::chrono::milliseconds>(std::chrono::milliseconds(milliseconds), {},
                                               std::chrono::days(365));
}

}  // namespace modrail::engine
