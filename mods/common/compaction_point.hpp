#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "mods/common/tuning.hpp"

namespace modrail::mods {

// How full the window is when the conversation is compacted unasked. The mod `context` keeps it in
// SessionInfo::Shared; without that mod there is no such point.
struct CompactionPoint {
  std::optional<std::int64_t> percent;
  bool is_off = false;  // A mod has set the row `autoCompact` to false.

  bool IsOff(const TuningValues& values) const {
    return is_off || values.IsOn("DISABLE_AUTO_COMPACT") || values.IsOn("DISABLE_COMPACT");
  }
};

// The part of a model's window that the conversation may fill.
inline std::int64_t WindowForCompaction(const TuningValues& values, std::int64_t window) {
  constexpr double kLeast = 100'000;
  const auto whole = static_cast<double>(window);
  const double wanted = values.Number("CLAUDE_CODE_AUTO_COMPACT_WINDOW", whole).value_or(whole);
  return std::min(window, static_cast<std::int64_t>(std::max(wanted, kLeast)));
}

}  // namespace modrail::mods
