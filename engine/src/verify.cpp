#include "modrail/engine/verify.hpp"

#include <algorithm>

namespace modrail {
namespace {

constexpr std::size_t kDamagedListedMax = 100;

// Checks the page after `after_seq`. Gives the last seq that it has dealt with.
Task<Result<std::int64_t>> CheckPage(EventStore& store, std::int64_t after_seq,
                                     SessionReport& report) {
  const auto page = co_await store.Read(report.session_id, {.after_seq = after_seq});
  if (!page) {
    if (page.error().code != ErrorCode::kLogDamaged) co_return page.error();
    report.damaged.push_back({after_seq + 1, page.error().message});
    co_return after_seq + 1;
  }
  for (const StoredRecord& stored : page.value()) {
    const Result<Record> record = DecodeRecord(stored);
    if (!record && record.error().code != ErrorCode::kLogDamaged) co_return record.error();
    if (!record) report.damaged.push_back({stored.seq, record.error().message});
    after_seq = stored.seq;
    if (report.damaged.size() == kDamagedListedMax) break;
  }
  co_return after_seq;
}

// A fork loads from its ancestors' too. In a log that cannot be written, nothing resumes anyway.
Task<Result<void>> DropSnapshots(EventStore& store, std::string session_id) {
  BOOST_OUTCOME_CO_TRY(const auto entries, co_await store.List());
  for (std::size_t left = entries.size(); left > 0; --left) {
    (void)co_await store.SaveSnapshot(session_id, std::nullopt);
    const auto entry = std::ranges::find(entries, session_id, &SessionEntry::id);
    if (entry == entries.end() || !entry->parent) break;
    session_id = entry->parent->session_id;
  }
  co_return Ok();
}

}  // namespace

Task<Result<SessionReport>> VerifySession(EventStore& store, SessionEntry entry) {
  SessionReport report{entry.id};
  std::int64_t seq = 0;
  const auto has_more = [&] {
    return entry.damage ? report.damaged.empty()
                        : seq < entry.last_seq && report.damaged.size() < kDamagedListedMax;
  };
  while (has_more()) {
    BOOST_OUTCOME_CO_TRY(const std::int64_t reached, co_await CheckPage(store, seq, report));
    if (std::exchange(seq, reached) == reached) break;
  }
  report.kept = report.damaged.empty() ? seq : report.damaged.front().seq - 1;
  if (!entry.damage) report.dropped = std::max(seq, entry.last_seq) - report.kept;
  if (!report.damaged.empty()) {
    BOOST_OUTCOME_CO_TRY(co_await DropSnapshots(store, entry.id));
  }
  co_return report;
}

}  // namespace modrail
