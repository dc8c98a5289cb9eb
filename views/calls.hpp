#pragma once

// The tool calls of many sessions, each once. The SQL view `calls` follows the same rules, and
// tests/program/calls_test.py holds the two to each other. See docs/calls.md.

#include <vector>

#include "modrail/persistence/event_store.hpp"
#include "views/logged_call.hpp"

namespace modrail {

struct CallListing {
  std::vector<LoggedCall> calls;  // The oldest first.
  std::vector<Error> problems;    // Why a session could be read only in part.
};

// A call that several of `sessions` have is given for the one that it comes from.
Task<CallListing> ListCalls(EventStore& store, std::vector<SessionEntry> sessions,
                            CallSearch search);

}  // namespace modrail
