#pragma once

// What sets the rows of `$.session.messages()` apart from the messages that the model reads.

#include "modrail/mod.hpp"

namespace modrail::mods::remote {

// Leaves out what hooks and mods have added for the model, and the messages that had nothing else.
Json WithoutContext(const Json& messages);

// Gives each answered call among `rows` its `result`: the tool's record, which only the log has, or
// else its text. It is no host call, and reads each record of a session once.
Task<> AddResultsOfCalls(Host& host, Json& rows);

// Gives `compaction` the `usage` of its summary, if a model wrote one: that of the compaction which
// is under way, or of the last one that `is_done`. Call ReadSummaries first, which is no host call.
void AddUsageOfSummary(const Host& host, bool is_done, Json& compaction);
Task<> ReadSummaries(Host& host);

// The mod that has queued the oldest text which still waits; nothing for the user's.
Task<std::optional<std::string>> SenderOfNextDelivery(Host& host);

// The calls and the replies in `rows` that have a result.
std::vector<Json*> AnsweredCallsIn(Json& rows);

}  // namespace modrail::mods::remote
