#include "debugger/feed.hpp"

#include "modrail/base/text.hpp"

namespace modrail::debugger {
namespace {

constexpr std::int64_t kFeedPageRecords = 5000;

// Starting a serializer for each of these short texts would take most of the time.
void AppendQuoted(std::string& text, const std::string& words) {
  const auto needs_care = [](unsigned char byte) {
    return byte < ' ' || byte > '~' || byte == '"' || byte == '\\';
  };
  if (std::ranges::any_of(words, needs_care)) {
    text += DumpJson(words);
  } else {
    text.append("\"").append(words).append("\"");
  }
}

// The payload goes as it is stored. Making a Json of it would take longer than all the rest.
void AppendEntry(std::string& text, const StoredRecord& stored, const std::vector<Moment>& moments,
                 std::optional<double> cost_usd) {
  text.append(text.empty() ? "[[" : ",[").append(std::to_string(stored.time_ms)).append(",");
  AppendQuoted(text, stored.type);
  text.append(",").append(stored.payload);
  for (const char* before = ",[["; const Moment& moment : moments) {
    AppendQuoted(text += std::exchange(before, "],["), moment.label);
    AppendQuoted(text += ",", moment.text);
  }
  if (!moments.empty()) text += cost_usd ? "]]," + DumpJson(*cost_usd) : "]]";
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
