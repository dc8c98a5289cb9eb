#include "modrail/engine/history.hpp"

namespace modrail {
namespace {

Task<Result<std::optional<Record>>> FindRecord(EventStore& store, std::string session_id,
                                               std::vector<std::string> types, bool newest) {
  BOOST_OUTCOME_CO_TRY(
      const auto found,
      co_await store.Read(std::move(session_id),
                          {.limit = 1, .types = std::move(types), .newest_first = newest}));
  if (found.empty()) co_return std::optional<Record>();
  BOOST_OUTCOME_CO_TRY(Record record, DecodeRecord(found.front()));
  co_return std::optional(std::move(record));
}

Task<Result<void>> Summarize(EventStore& store, SessionSummary& summary) {
  BOOST_OUTCOME_CO_TRY(
      const auto first,
      co_await FindRecord(store, summary.entry.id, {std::string(RunStarted::kType)}, false));
  if (first) summary.prompt = first->As<RunStarted>()->prompt;
  BOOST_OUTCOME_CO_TRY(summary.status, co_await LoadStatus(store, summary.entry.id));
  co_return Ok();
}

}  // namespace

Task<Result<void>> ForEachRecord(EventStore& store, std::string session_id, std::int64_t after_seq,
                                 std::function<void(const Record&)> visit) {
  while (true) {
    BOOST_OUTCOME_CO_TRY(const auto page,
                         co_await store.Read(session_id, {.after_seq = after_seq}));
    if (page.empty()) co_return Ok();
    for (const StoredRecord& stored : page) {
      BOOST_OUTCOME_CO_TRY(const Record record, DecodeRecord(stored));
      visit(record);
    }
    after_seq = page.back().seq;
  }
}

Task<Result<SessionState>> LoadSession(EventStore& store, std::string session_id) {
  SessionState state;
  BOOST_OUTCOME_CO_TRY(co_await ForEachRecord(
      store, std::move(session_id), 0,
      [&](const Record& record) { state = Evolve(std::move(state), record); }));
  co_return state;
}

Task<Result<SessionSettings>> LoadSettings(EventStore& store, std::string session_id) {
  BOOST_OUTCOME_CO_TRY(
      const auto opened,
      co_await FindRecord(store, std::move(session_id), {std::string(SessionOpened::kType)}, true));
  co_return opened ? opened->As<SessionOpened>()->settings : SessionSettings{};
}

Task<Result<std::optional<RunStatus>>> LoadStatus(EventStore& store, std::string session_id) {
  BOOST_OUTCOME_CO_TRY(
      const auto last,
      co_await FindRecord(store, std::move(session_id),
                          {std::string(RunStarted::kType), std::string(RunEnded::kType)}, true));
  if (!last) co_return std::optional<RunStatus>();
  const auto* end = last->As<RunEnded>();
  co_return std::optional(end != nullptr ? end->status : RunStatus::kRunning);
}

Task<Result<std::vector<SessionSummary>>> ListSessions(EventStore& store) {
  BOOST_OUTCOME_CO_TRY(auto entries, co_await store.List());
  std::vector<SessionSummary> summaries;
  for (SessionEntry& entry : entries) {
    SessionSummary& summary = summaries.emplace_back(SessionSummary{std::move(entry)});
    if (const auto read = co_await Summarize(store, summary); !read) summary.damage = read.error();
  }
  co_return summaries;
}

}  // namespace modrail
