#pragma once

#include "engine/src/replay/backtest/cue.hpp"

namespace modrail::engine {

// Calls that ran together met their gates in the order of asking, whichever was answered first.
// `cues` are those of such calls, in that order.
void EnterGatesInTurn(std::span<Cue> cues);

// Sorts cues by their positions. A first try stays only where an opening lies between it and its
// call, which otherwise takes its place.
void PutInOrder(std::vector<Cue>& cues);

// One history from a transcript's cues and a hook's, each in order. An event that both have stands
// where the transcript has it, with what the hook's mods said.
std::vector<Cue> Interleave(std::vector<Cue> told, std::vector<Cue> of_hook);

}  // namespace modrail::engine
