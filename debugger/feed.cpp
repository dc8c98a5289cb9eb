#include "debugger/feed.hpp"

#include "modrail/base/text.hpp"

namespace modrail::debugger {
namespace {

constexpr std::int64_t kFeedPageRecords = 5000;

// The payload goes as it is stored. Making a Json of it would take longer than all the rest.
void AppendEntry(std::string& text, const StoredRecord& stored, const std::vector<Moment>& moments,
                 std::optional<double> cost_usd) {
  text += Concat(text.empty() ? "[[" : ",[", stored.time_ms, ",", DumpJson(stored.type), ",");
  text += stored.payload;
  if (!moments.empty()) {
    Json words = Json::array();
    for (const Moment& moment : moments) words.push_back(Json::array({moment.label, moment.text}));
    text += "," + DumpJson(words);
    if (cost_usd) text += "," + DumpJson(*cost_usd);
  }
  text += "]";
}

}  // namespace

Feed::Feed(std::string session_id, PriceTable own_prices)
    : ledger_(Ledger::Grouping::kSession, std::move(own_prices), 0),
      reading_{std::move(session_id)},
      session_id_(reading_.session_id) {}

std::optional<double> Feed::CostOf(const Record& record) {
  if (!Ledger::BearsOnSpending(record.type())) return std::nullopt;
  ledger_.Note(reading_, record);
  const auto rows = std::exchange(ledger_.rows, {});
  if (rows.empty() || rows.begin()->second.unpriced_replies > 0) return std::nullopt;
  return rows.begin()->second.known_cost_usd;
}

Task<Result<std::string>> Feed::Read(EventStore& store, std::int64_t after_seq) {
  std::string text;
  while (text.empty()) {
    BOOST_OUTCOME_CO_TRY(const auto page,
                         co_await store.Read(session_id_, {seq_, kFeedPageRecords}));
    if (page.empty()) co_return text;
    for (const StoredRecord& stored : page) {
      const Result<Record> record = DecodeRecord(stored);
      if (!record && text.empty()) co_return record.error();
      if (!record) break;
      const std::vector<Moment> moments = timeline_.Describe(record.value());
      const std::optional<double> cost_usd = CostOf(record.value());
      seq_ = stored.seq;
      if (seq_ > after_seq) AppendEntry(text, stored, moments, cost_usd);
    }
  }
  text += "]";
  co_return text;
}

}  // namespace modrail::debugger
