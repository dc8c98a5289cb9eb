#pragma once

#include "views/calls.hpp"

namespace modrail::cli {

// ListCalls, with its progress on a terminal and a warning for each problem.
Task<CallListing> SearchCalls(EventStore& store, std::vector<SessionEntry> sessions,
                              CallSearch search);

}  // namespace modrail::cli
