#pragma once

#include "modrail/persistence/event_store.hpp"

namespace modrail::cli {

// For a session whose run has ended with no runner there to tidy up: ends what still runs in its
// container, pod or remote folder, saves the files and removes the place. It warns if that fails.
Task<> ClearEnvironmentAway(const EventStore& store, const std::string& session_id);

}  // namespace modrail::cli
