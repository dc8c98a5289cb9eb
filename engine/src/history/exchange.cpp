// The form of an export, both ways.

#include "engine/src/history/exchange.hpp"

#include "engine/src/history/import/appending.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/inspect.hpp"

namespace modrail {
namespace engine {
namespace {

constexpr const char* kExportType = "modrail.export";  // Permanent, as is the form of version 1.
constexpr const char* kExportEndType = "modrail.export.end";
constexpr int kExportVersion = 1;
constexpr std::size_t kImportBatchRecords = 1000;

// Leaves out those that the session has.
Task<Result<void>> MergeExported(EventStore& store, std::string id, std::vector<Record> records,
                                 ImportReport& report) {
  // An empty id must be refused, and ChooseSessionId would make one up for it.
  BOOST_OUTCOME_CO_TRY(ChooseSessionId(id.empty() ? " " : id));
  std::size_t known = 0;
  while (known < records.size()) {
    const auto page = co_await store.Read(
        id, {records[known].seq - 1, static_cast<std::int64_t>(records.size() - known)});
    if (!page && page.error().code != ErrorCode::kNotFound) co_return page.error();
    if (!page || page.value().empty()) break;
    for (const StoredRecord& stored : page.value()) {
      BOOST_OUTCOME_CO_TRY(const Record record, DecodeRecord(stored));
      if (record != records[known++]) co_return TakenByAnother(id);
    }
  }
  report.known_lines += static_cast<std::int64_t>(known);
  records.erase(records.begin(), records.begin() + static_cast<std::ptrdiff_t>(known));
  if (records.empty()) co_return Ok();
  BOOST_OUTCOME_CO_TRY(const SessionLock lock, co_await store.Acquire(id));
  const Result<void> appended =
      co_await AppendImported(store, lock, std::move(records), /*distrusts=*/true, report);
  BOOST_OUTCOME_CO_TRY(co_await store.Release(lock));
  co_return appended;
}

Result<Record> RecordOfLine(const Json& line) {
  if (!Member(line, "seq").is_number_unsigned() || !Member(line, "time_ms").is_number_unsigned() ||
      !Member(line, "version").is_number_unsigned() || line["time_ms"] > std::int64_t{1} << 46)
    return Error{ErrorCode::kInvalidArgument, "a line lacks its seq, time_ms or version"};
  auto record = DecodeRecord({line["seq"], line["time_ms"], StringMember(line, "type"),
                              line["version"], DumpJson(Member(line, "payload"))});
  if (!record) return Error{ErrorCode::kInvalidArgument, record.error().message};
  return record;
}

}  // namespace

bool BeginsExport(const Json& first_line) {
  return StringMember(first_line, "type") == kExportType;
}

Task<Result<void>> ImportExported(EventStore& store, const Json& header, JsonLines& lines,
                                  ImportReport& report) {
  if (Member(header, "version") != kExportVersion)
    co_return Error{ErrorCode::kInvalidArgument, "a newer modrail exported it; upgrade to read it"};
  std::string id;
  std::int64_t seq = 0;
  std::vector<Record> records;
  const std::int64_t broken_before = report.broken_lines;
  bool ended = false;
  while (const std::optional<Json> line = lines.Next()) {
    ended = StringMember(*line, "type") == kExportEndType;
    if (!records.empty() &&
        (StringMember(*line, "session_id") != id || records.size() == kImportBatchRecords)) {
      BOOST_OUTCOME_CO_TRY(co_await MergeExported(store, id, std::exchange(records, {}), report));
    }
    if (!line->contains("session_id")) {
      BOOST_OUTCOME_CO_TRY(const bool is_known,
                           report.take_line ? report.take_line(*line) : Result<bool>(false));
      report.skipped_lines += ended || is_known ? 0 : 1;
      continue;
    }
    if (std::exchange(id, StringMember(*line, "session_id")) != id) seq = 0;
    BOOST_OUTCOME_CO_TRY(records.emplace_back(), RecordOfLine(*line));
    if (records.back().seq != ++seq)
      co_return Error{ErrorCode::kInvalidArgument,
                      Concat("record ", seq, " of \"", id, "\" is missing or broken")};
  }
  if (!records.empty()) {
    BOOST_OUTCOME_CO_TRY(co_await MergeExported(store, id, std::move(records), report));
  }
  if (ended && report.broken_lines == broken_before) co_return Ok();
  co_return Error{ErrorCode::kInvalidArgument,
                  "the export is cut short or has broken lines; the rest of it was imported"};
}

}  // namespace engine

Task<Result<void>> ExportSession(EventStore& store, std::string session_id,
                                 std::function<void(const Json& line)> write) {
  BOOST_OUTCOME_CO_TRY(std::vector<std::string> ids, co_await ListDescendants(store, session_id));
  ids.insert(ids.begin(), session_id);
  write({{"type", engine::kExportType}, {"version", engine::kExportVersion}, {"sessions", ids}});
  for (const std::string& id : ids) {
    BOOST_OUTCOME_CO_TRY(co_await ForEachRecord(store, id, 0, [&](const Record& record) {
      Json line = RecordToJson(record);
      line.erase("time");
      line.update({{"session_id", id}, {"time_ms", record.time_ms}});
      write(line);
    }));
  }
  write({{"type", engine::kExportEndType}});
  co_return Ok();
}

}  // namespace modrail
