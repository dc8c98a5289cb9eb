#pragma once

#include "views/ledger.hpp"
#include "views/timeline.hpp"

namespace modrail::debugger {

// A session's records as the page takes them, each with its words and its cost.
class Feed {
 public:
  Feed(std::string session_id, PriceTable own_prices);

  // The next entries after `after_seq`, which is at least seq(), as the text of a JSON array.
  // debugger/page/session/session.js has their form. The text is empty at the end.
  Task<Result<std::string>> Read(EventStore& store, std::int64_t after_seq);

  std::int64_t seq() const { return seq_; }

 private:
  std::optional<double> CostOf(const Record& record);

  std::int64_t seq_ = 0;
  Timeline timeline_;
  Ledger ledger_;
  Ledger::Reading reading_;
  std::string session_id_;
};

}  // namespace modrail::debugger
