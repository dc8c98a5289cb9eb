#include "cli/terminal/cells.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cwchar>

namespace modrail::cli {
namespace {

constexpr int kTabColumns = 8;

locale_t TheUtf8Locale() {
  static const auto locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  return locale;
}

// Takes it off the front of `text`, which is not empty.
wchar_t TakeCharacter(std::string_view& text) {
  std::mbstate_t state{};
  wchar_t character = 0;
  const std::size_t size = std::mbrtowc(&character, text.data(), text.size(), &state);
  const bool is_valid = size <= text.size();
  text.remove_prefix(is_valid ? std::max<std::size_t>(size, 1) : 1);
  return is_valid ? character : L'\uFFFD';
}

}  // namespace

Utf8Locale::Utf8Locale() : previous_(uselocale(TheUtf8Locale())) {}

std::wstring Widened(std::string_view text) {
  const Utf8Locale locale;
  std::wstring wide;
  while (!text.empty()) {
    if (const wchar_t character = TakeCharacter(text); character != 0) wide += character;
  }
  return wide;
}

std::string Narrowed(std::wstring_view text) {
  const Utf8Locale locale;
  std::string narrow;
  for (const wchar_t character : text) {
    std::mbstate_t state{};
    std::array<char, MB_LEN_MAX> bytes;
    const std::size_t size = std::wcrtomb(bytes.data(), character, &state);
    if (size <= bytes.size()) narrow.append(bytes.data(), size);
  }
  return narrow;
}

Wrapping Wrap(std::string_view text, int columns) {
  const Utf8Locale locale;
  Wrapping wrapping;
  int& column = wrapping.end_column;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t offset = text.size() - rest.size();
    const wchar_t character = TakeCharacter(rest);
    if (character == L'\x1b') {
      rest.remove_prefix(rest.find('m') + 1);
    } else if (character == L'\n') {
      wrapping.row_starts.push_back(offset + 1);
      column = 0;
    } else if (character == L'\t') {  // A tab never wraps.
      column = std::max(column, std::min((column / kTabColumns + 1) * kTabColumns, columns - 1));
    } else {
      const int width = wcwidth(character) < 0 ? 1 : wcwidth(character);
      if (column + width > columns) {
        wrapping.row_starts.push_back(offset);
        column = 0;
      }
      column += width;
    }
  }
  return wrapping;
}

std::string_view FirstRow(std::string_view line, int columns) {
  const std::vector<std::size_t> starts = Wrap(line, columns).row_starts;
  return starts.size() > 1 ? line.substr(0, starts[1]) : line;
}

}  // namespace modrail::cli
