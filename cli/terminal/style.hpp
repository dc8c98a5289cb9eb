#pragma once

#include <string>
#include <string_view>

namespace modrail::cli {

enum class Style { kDim, kBold, kRed, kGreen, kYellow, kCyan };

// Whether stderr is a terminal that can move its cursor, which it cannot if TERM is unset or
// "dumb".
bool CanRedraw();

// `text` in that style, for stderr. It is left plain unless CanRedraw, and NO_COLOR is unset or
// empty. Make it printable first.
std::string Styled(Style style, std::string_view text);

}  // namespace modrail::cli
