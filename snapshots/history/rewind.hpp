#pragma once

#include "modrail/engine/history.hpp"
#include "snapshots/history/undo.hpp"
#include "snapshots/site.hpp"

namespace modrail::snapshots {

struct RewindOrder {
  // All after this is undone. Without it that is the last run, or a rewind that was cut off is
  // finished.
  std::optional<Position> after;
  bool is_undo = false;
  bool is_forced = false;
  bool is_dry_run = false;
  std::vector<std::string> secrets;
};

struct RewindReport {
  UndoPlan plan;  // With any conflict, nothing was changed.
  std::vector<std::string> notes;
  bool has_failed = false;  // To write some of the files that were left.
};

// Carries a rewind out on `site`, and records it by `amendment`. All that is passed by reference
// must outlive the task. It throws ResultError, and whatever stops it, another can finish or undo
// it.
Task<RewindReport> Rewind(EventStore& store, Amendment& amendment, Ledger ledger, const Site& site,
                          std::filesystem::path stores, RewindOrder order);

}  // namespace modrail::snapshots
