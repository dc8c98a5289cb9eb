// Which sessions a command line means.
#pragma once

#include "cli/arguments.hpp"

namespace modrail::cli {

// A date, a time in RFC 3339, or a span back from now such as 30d or 12h.
Result<std::int64_t> ParseMoment(std::string_view flag, const std::string& text);

// What --since means; 0 without it.
Result<std::int64_t> SinceMs(const Arguments& arguments);

// The log, for a command on any number of sessions. If there is none yet and no session is named,
// it says so and gives an empty one.
Result<std::shared_ptr<EventStore>> OpenLogOrNone(const Arguments& arguments);

// Those of `entries` that are named and recent, the oldest first, with the subagents of the named.
Task<Result<std::vector<SessionEntry>>> ChooseSessions(EventStore& store,
                                                       std::vector<SessionEntry> entries,
                                                       const Arguments& arguments);

}  // namespace modrail::cli
