#pragma once

// Between the JSON of the bus's classic events and that of Claude Code's hooks.

#include "mods/hooks/verdict.hpp"

namespace modrail::mods::hooks {

// The event's own fields as a hook gets them.
Json PayloadOf(const EventInfo& event, const Json& fields);

// An answer of the bus as a verdict, so that it can be merged, and back.
Verdict VerdictOf(const Json& answer);
Json AnswerOf(const EventInfo& event, const Verdict& verdict);

}  // namespace modrail::mods::hooks
