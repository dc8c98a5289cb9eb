#pragma once

#include "snapshots/history/steps.hpp"

namespace modrail::snapshots {

// A command gets all that changed while it ran. This takes from the ledger's `steps` what the log's
// other sessions did to the same files meanwhile, and doubts what may be theirs. It gives a note on
// each session that cannot be read, and throws ResultError.
Task<std::vector<std::string>> MindNeighbours(EventStore& store, std::filesystem::path stores,
                                              const Ledger& ledger, std::vector<Step>& steps);

}  // namespace modrail::snapshots
