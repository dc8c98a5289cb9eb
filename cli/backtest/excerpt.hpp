// The part of a long call that a report shows.
#pragma once

#include "cli/backtest/prober.hpp"

namespace modrail::cli {

inline constexpr std::size_t kExcerptBytesMax = 160;

// A call's command or file, or else its whole input.
std::string GistOf(const Json& input);

// `text` on one line, with its start and about the bytes from `begin` to `end`.
std::string Excerpt(std::string_view text, std::size_t begin, std::size_t end);

// A long command with the part that the candidates object to. Any guard may be a black box, so this
// finds that part by asking them about pieces of it. If none will do, it gives its two ends.
Task<std::string> ExcerptOfMatch(const Prober& prober, const Finding& finding);

}  // namespace modrail::cli
