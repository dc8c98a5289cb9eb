#pragma once

// What the start of an id stands for. The commands themselves see only whole ids.

#include "cli/arguments.hpp"

namespace modrail::cli {

// If the command only reads the sessions and calls that it names, puts the whole id in the place of
// each start of one, and finds the session of a call that is named alone. A whole id stays, and so
// does one that fits nothing. It fails with the candidates if there are several.
Task<Result<void>> CompleteIds(Arguments& arguments);

// For where nothing may be guessed: a sentence that names the sessions whose ids begin with
// `start`. It is empty if there are none, or if `start` is a whole id.
Task<std::string> SessionsThatBeginSo(EventStore& store, std::string start);

// `error`, with that sentence if the command failed for want of its session.
Task<Error> WithWholeIds(Error error, Arguments arguments);

}  // namespace modrail::cli
