#pragma once

// Where text falls on a terminal. Text is UTF-8, whatever the locale says.

#include <clocale>
#include <string>
#include <string_view>
#include <vector>

namespace modrail::cli {

// While one exists, the C library takes this thread's text for UTF-8.
class Utf8Locale {
 public:
  Utf8Locale();
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { uselocale(previous_); }

 private:
  locale_t previous_;
};

// A byte that is no UTF-8 becomes U+FFFD, and NUL is left out.
std::wstring Widened(std::string_view text);
std::string Narrowed(std::wstring_view text);

struct Wrapping {
  std::vector<std::size_t> row_starts{0};  // Offsets in the text.
  int end_column = 0;                      // It equals the width if the last row is full.
};

// `text` is printable, but for the codes of styles, and begins at the left edge.
Wrapping Wrap(std::string_view text, int columns);

// As much of `line` as fits in `columns`.
std::string_view FirstRow(std::string_view line, int columns);

}  // namespace modrail::cli
