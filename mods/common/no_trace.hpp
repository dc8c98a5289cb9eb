#pragma once

#include "modrail/mod.hpp"

namespace modrail::mods {

// Whether the session acts in the present and keeps nothing of it, as a backtest does.
inline bool LeavesNoTrace(const SessionInfo& session) {
  return session.performs_effects && !session.is_recorded;
}

}  // namespace modrail::mods
