#pragma once

// These functions are pure, accept any bytes, and may be called on any thread. A view that one
// returns is a part of its argument, which must outlive it.

#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>

namespace modrail {

namespace detail {
inline void AppendTo(std::string& text, std::string_view piece) { text += piece; }
void AppendTo(std::string& text, std::integral auto number) { text += std::to_string(number); }
}  // namespace detail

// Joins strings and whole numbers. Abseil's does not take std::string_view as Debian builds it.
template <class... Pieces>
std::string Concat(const Pieces&... pieces) {
  std::string text;
  (detail::AppendTo(text, pieces), ...);
  return text;
}

bool IsAscii(std::string_view text);  // Internal.
bool IsUtf8(std::string_view text);

// `text` with U+FFFD in place of each sequence that is not UTF-8.
std::string ValidUtf8(std::string text);

// The longest start, or end, of `text` within `bytes_max` that splits no character.
std::string_view Head(std::string_view text, std::size_t bytes_max);
std::string_view Tail(std::string_view text, std::size_t bytes_max);

// `text`, cut to `bytes_max` and marked with an ellipsis if it was longer.
std::string Abbreviate(std::string_view text, std::size_t bytes_max);

// `text` without its UTF-8 byte-order mark.
std::string_view WithoutBom(std::string_view text);

}  // namespace modrail
