#include "engine/src/history/import/appending.hpp"

#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

std::int64_t InboxIdOf(const Record& record) {
  return std::visit(
      [](const auto& body) -> std::int64_t {
        if constexpr (requires { body.inbox_id; })
          return std::optional<std::int64_t>(body.inbox_id).value_or(0);
        return 0;
      },
      record.body);
}

void CountImported(const Record& record, ImportReport& report) {
  ++report.records;
  if (record.As<CallDenied>() != nullptr) ++report.refused_calls;
  if (const auto* answered = record.As<CallAnswered>();
      answered != nullptr && answered->may_be_refused == true)
    ++report.maybe_refused_calls;
  const auto* replied = record.As<ModelReplied>();
  if (replied == nullptr) return;
  ++report.replies;
  report.tool_calls += std::ssize(ToolUsesOf(replied->reply.content));
  report.usage += replied->reply.usage.value_or(Usage());
}

}  // namespace

Task<Result<void>> AppendImported(EventStore& store, SessionLock lock, std::vector<Record> records,
                                  bool distrusts, ImportReport& report) {
  if (records.empty()) co_return Ok();
  std::vector<StoredRecord> stored;
  std::int64_t inbox_id = 0;
  for (Record& record : records) {
    BOOST_OUTCOME_CO_TRY(stored.emplace_back(), EncodeRecord(record));
    inbox_id = std::max(inbox_id, InboxIdOf(record));
  }
  // The mark comes first: records that a crash left without it would be trusted to name code.
  if (distrusts) {
    BOOST_OUTCOME_CO_TRY(
        co_await store.MarkImported(lock.session_id, records.back().seq, inbox_id));
  }
  BOOST_OUTCOME_CO_TRY(co_await store.Append(lock, records.front().seq - 1, std::move(stored)));
  for (const Record& record : records) CountImported(record, report);
  BOOST_OUTCOME_CO_TRY(const auto agent, co_await LoadAgentIdentity(store, lock.session_id));
  (agent ? report.subagents : report.sessions).insert(std::move(lock.session_id));
  co_return Ok();
}

Error TakenByAnother(const std::string& id) {
  return {ErrorCode::kAlreadyExists, Concat("the log has a session \"", id,
                                            "\" with another history; import into another --log")};
}

}  // namespace modrail::engine
