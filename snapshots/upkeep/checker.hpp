#pragma once

#include "modrail/engine/history.hpp"
#include "snapshots/git/objects.hpp"

namespace modrail::snapshots {

// Reads every object of sessions' snapshots, and holds it to its id. What they share is read once.
class Checker {
 public:
  // If the log is `shared` among machines, a session whose snapshots are all elsewhere is no
  // finding.
  Checker(std::filesystem::path stores, bool is_shared)
      : stores_(std::move(stores)), is_shared_(is_shared) {}

  // For each object that is missing or damaged, the first record that needs it; 100 at most. It
  // blocks, and throws ResultError.
  Task<std::vector<RecordDamage>> Check(EventStore& store, std::string session_id);

  std::int64_t snapshots() const { return snapshots_; }

 private:
  std::filesystem::path stores_;
  bool is_shared_;
  std::map<std::string, IdSet> sound_;  // By store, what sessions without any damage have had.
  std::int64_t snapshots_ = 0;
};

}  // namespace modrail::snapshots
