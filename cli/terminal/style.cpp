#include "cli/terminal/style.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>

#include "modrail/base/text.hpp"

namespace modrail::cli {
namespace {

std::string_view ValueOfVariable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

bool CanRedraw() {
  const std::string_view kind = ValueOfVariable("TERM");
  return isatty(STDERR_FILENO) != 0 && !kind.empty() && kind != "dumb";
}

std::string Styled(Style style, std::string_view text) {
  static const bool has_colour = CanRedraw() && ValueOfVariable("NO_COLOR").empty();
  if (!has_colour || text.empty()) return std::string(text);
  constexpr std::array kCodes{"2", "1", "31", "32", "33", "36"};
  return Concat("\x1b[", kCodes.at(static_cast<std::size_t>(style)), "m", text, "\x1b[0m");
}

}  // namespace modrail::cli
