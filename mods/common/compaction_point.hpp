#pragma once

#include <cstdint>
#include <optional>

namespace modrail::mods {

// How full the window is when the conversation is compacted unasked. The mod `context` keeps it in
// SessionInfo::Shared; without that mod there is no such point.
struct CompactionPoint {
  std::optional<std::int64_t> percent;
  bool is_off = false;  // A mod has set the row `autoCompact` to false.
};

}  // namespace modrail::mods
