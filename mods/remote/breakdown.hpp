#pragma once

#include "modrail/mod.hpp"

namespace modrail::mods::remote {

// The `breakdown` of `$.session.usage()`: what fills a context of `window` tokens, of which
// `tokens` are in use. The parts are estimates, and the messages are what is left of the whole.
Task<Result<Json>> BreakDownContext(Host& host, std::int64_t tokens, std::int64_t window);

}  // namespace modrail::mods::remote
