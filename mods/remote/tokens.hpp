#pragma once

// The words and signs of a script, as far as is needed to find what it asks of the host.

#include <string_view>
#include <vector>

namespace modrail::mods::remote {

struct Token {
  enum class Kind { kName, kText, kSign, kOther };
  static constexpr std::size_t kNone = std::string_view::npos;

  Kind kind = Kind::kOther;
  std::string_view text;  // Of a string, what stands between its quotes.
  std::size_t line = 0;
  std::size_t indent = 0;  // Of its line.
  bool starts_line = false;
  std::size_t within = kNone;   // The index of the bracket that is open here.
  std::size_t partner = kNone;  // Of a bracket, that of the other.

  bool Is(std::string_view wanted) const { return kind != Kind::kText && text == wanted; }
};

// Takes any bytes, as TypeScript with JSX or as Python. Comments are left out, and the code within
// a template is kept. The tokens point into `source`.
std::vector<Token> Tokenize(std::string_view source, bool is_python);

}  // namespace modrail::mods::remote
