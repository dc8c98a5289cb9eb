#pragma once

#include <unordered_map>

#include "modrail/runner.hpp"

namespace modrail::debugger {

// What each session adds up to, by itself: its first prompt, its length, its cost and its refusals.
// No index holds that, so each session is skimmed once, and again only if it has grown. The rows
// have recorded text, so drop the catalogue when anything is erased.
class Catalogue {
 public:
  explicit Catalogue(PriceTable own_prices) : own_prices_(std::move(own_prices)) {}

  bool IsCurrent(const SessionEntry& entry) const;
  // Makes the session's row current. A damaged one has what could be read, and an `error`.
  Task<> Count(EventStore& store, SessionEntry entry);

  // Null unless the session has been counted, with a change after `after_version`.
  const Json* Find(const std::string& session_id, std::int64_t after_version = 0) const;
  // It grows with each change to a row.
  std::int64_t version() const { return version_; }

 private:
  class Tally;
  struct Row {
    SessionEntry entry;
    std::int64_t version = 0;
    Json json;
    std::shared_ptr<Tally> tally;  // Kept while a process writes, so that only news is read.
  };

  PriceTable own_prices_;
  std::unordered_map<std::string, Row> rows_;
  std::int64_t version_ = 0;
};

}  // namespace modrail::debugger
