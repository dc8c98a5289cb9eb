#pragma once

// How hard the session's model is asked to think.

#include "modrail/events/state.hpp"

namespace modrail::engine {

// Where the engine's own state keeps what mods set with env.set.
inline constexpr std::string_view kVariableKeyPrefix = "env/";
inline constexpr const char* kEffortVariable = "CLAUDE_CODE_EFFORT_LEVEL";

// What a mod has set it to, with any secret masked. Empty if none has.
std::string VariableOfMods(const SessionState& state, std::string_view name);

bool IsLevelOfEffort(const std::string& word);

// The level that a mod has put in that variable, or else the session's setting. A subagent keeps
// the one that it was started with.
std::optional<std::string> EffortOf(const SessionState& state);

}  // namespace modrail::engine
