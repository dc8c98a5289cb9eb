#pragma once

#include "engine/src/replay/backtest/cue.hpp"

namespace modrail::engine {

// What the session was like when a call was made.
struct CallSetting {
  const SessionState& state;
  const std::vector<std::string>& outer_mods;  // Those that stood outside the candidates.
  bool is_imported = false;
};

// The cues of a call and of those under it, in any order: its gates, and its end or its refusal.
void AddCallCues(CallStory story, const CallSetting& setting, std::vector<Cue>& cues);

}  // namespace modrail::engine
