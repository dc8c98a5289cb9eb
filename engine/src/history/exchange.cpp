#include <fstream>

#include "engine/src/history/import/transcript_reader.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/history.hpp"
#include "modrail/engine/inspect.hpp"

namespace modrail {
namespace {

namespace fs = std::filesystem;

constexpr const char* kExportType = "modrail.export";  // Permanent, as is the form of version 1.
constexpr const char* kExportEndType = "modrail.export.end";
constexpr int kExportVersion = 1;
// Room for the largest record.
constexpr JsonLimits kLineLimits{256 * 1024 * 1024, 140, 4 * JsonLimits().values_max};
constexpr std::size_t kImportBatchRecords = 1000;

// The JSON objects of a file, one a line.
class JsonLines {
 public:
  JsonLines(const fs::path& path, ImportReport& report)
      : file_(path, std::ios::binary), report_(report) {}

  bool is_open() const { return file_.is_open(); }

  std::optional<Json> Next() {
    for (std::string line; std::getline(file_, line);) {
      if (WithoutBom(line).find_first_not_of(" \t\r") == std::string::npos) continue;
      auto json = ParseJson(ValidUtf8(std::move(line)), kLineLimits);
      if (json && json.value().is_object()) return std::move(json).value();
      ++report_.skipped_lines;
      ++report_.broken_lines;
    }
    return std::nullopt;
  }

 private:
  std::ifstream file_;
  ImportReport& report_;
};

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
  const auto* replied = record.As<ModelReplied>();
  if (replied == nullptr) return;
  ++report.replies;
  report.tool_calls += std::ssize(ToolUsesOf(replied->reply.content));
  report.usage += replied->reply.usage.value_or(Usage());
}

// All of `records` or none.
Task<Result<void>> AppendImported(EventStore& store, std::string id, std::vector<Record> records,
                                  ImportReport& report) {
  if (records.empty()) co_return Ok();
  std::vector<StoredRecord> stored;
  std::int64_t inbox_id = 0;
  for (Record& record : records) {
    BOOST_OUTCOME_CO_TRY(stored.emplace_back(), EncodeRecord(record));
    inbox_id = std::max(inbox_id, InboxIdOf(record));
  }
  BOOST_OUTCOME_CO_TRY(const SessionLock lock, co_await store.Acquire(id));
  // The mark comes first: records that a crash left without it would be trusted to name code.
  Result<void> appended = co_await store.MarkImported(id, records.back().seq, inbox_id);
  if (appended) appended = co_await store.Append(lock, records.front().seq - 1, std::move(stored));
  BOOST_OUTCOME_CO_TRY(co_await store.Release(lock));
  BOOST_OUTCOME_CO_TRY(appended);
  for (const Record& record : records) CountImported(record, report);
  BOOST_OUTCOME_CO_TRY(const auto agent, co_await LoadAgentIdentity(store, id));
  (agent ? report.subagents : report.sessions).insert(std::move(id));
  co_return Ok();
}

Error TakenByAnother(const std::string& id) {
  return {ErrorCode::kAlreadyExists, Concat("the log has a session \"", id,
                                            "\" with another history; import into another --log")};
}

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
  co_return co_await AppendImported(store, std::move(id), std::move(records), report);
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

// The lines of one of Claude Code's sessions, or of one of its subagents.
struct Thread {
  std::string id;
  std::string parent_id;  // Empty unless it is a subagent's.
  std::vector<Json> lines;
};

// The main threads come first. In older files a subagent's lines are known only by their chain.
std::vector<Thread> SortIntoThreads(std::optional<Json> line, JsonLines& lines,
                                    const fs::path& file, ImportReport& report) {
  std::array<std::map<std::string, Thread>, 2> threads;
  std::map<std::string, std::string> chain_of;  // By a line's uuid.
  for (; line; line = lines.Next()) {
    const std::string& type = StringMember(*line, "type");
    const std::string& uuid = StringMember(*line, "uuid");
    std::string chain = StringMember(*line, "agentId");
    const bool aside = Member(*line, "isSidechain") == true;
    if (aside && chain.empty()) {
      const auto parent = chain_of.find(StringMember(*line, "parentUuid") +
                                        StringMember(*line, "logicalParentUuid"));
      chain = chain_of[uuid] = parent == chain_of.end() ? uuid : parent->second;
    }
    if ((type != "user" && type != "assistant") || !Member(*line, "message").is_object() ||
        !CheckJson(*line,
                   {.bytes_max = kLineLimits.bytes_max, .values_max = kLineLimits.values_max})) {
      ++report.skipped_lines;
      continue;
    }
    std::string session = StringMember(*line, "sessionId");
    if (session.empty()) session = file.stem();
    if (!ChooseSessionId(session)) session = "imported-" + ShortDigest({session});
    const std::string id = aside ? "sub-" + ShortDigest({session, chain}) : session;
    threads.at(aside ? 1 : 0)
        .try_emplace(id, Thread{id, aside ? session : ""})
        .first->second.lines.push_back(std::move(*line));
  }
  std::vector<Thread> sorted;
  for (auto& kind : threads) {
    for (auto& [id, thread] : kind) sorted.push_back(std::move(thread));
  }
  return sorted;
}

// Fails for a session that is no transcript's, or that has gone on here.
Task<Result<void>> RecallSession(EventStore& store, const std::string& id,
                                 engine::TranscriptReader& reader) {
  bool has_run_here = false;
  const Result<void> read = co_await ForEachRecord(store, id, 0, [&](const Record& record) {
    const auto* opened = record.As<SessionOpened>();
    has_run_here = has_run_here || (opened != nullptr && !opened->session_id.empty());
    reader.Recall(record);
  });
  if (!read && read.error().code != ErrorCode::kNotFound) co_return read;
  co_return has_run_here ? TakenByAnother(id) : Ok();
}

Task<Result<void>> ImportThread(EventStore& store, Thread thread, const fs::path& file,
                                ImportReport& report) {
  engine::TranscriptReader reader;
  const Result<void> recalled = co_await RecallSession(store, thread.id, reader);
  if (!recalled && !reader.is_transcript()) co_return recalled;
  std::optional<AgentIdentity> agent;
  if (!thread.parent_id.empty())
    agent = {"general-purpose", thread.parent_id, thread.parent_id, "transcript"};
  report.known_lines += reader.Read(std::move(thread.lines), file, agent);
  if (reader.added.empty()) co_return Ok();
  BOOST_OUTCOME_CO_TRY(recalled);
  BOOST_OUTCOME_CO_TRY(co_await AppendImported(store, thread.id, std::move(reader.added), report));
  report.replies -= reader.continued_replies;

  engine::TranscriptReader parent;
  if (!agent || !co_await RecallSession(store, thread.parent_id, parent) || !parent.is_transcript())
    co_return Ok();
  parent.Link(thread.parent_id, thread.id, reader.state());
  co_return co_await AppendImported(store, thread.parent_id, std::move(parent.added), report);
}

Task<Result<void>> ImportFile(EventStore& store, const fs::path& file, bool named,
                              ImportReport& report) {
  JsonLines lines(file, report);
  if (!lines.is_open()) co_return SystemError("it cannot be read", errno);
  const std::int64_t broken_before = report.broken_lines;
  std::optional<Json> first = lines.Next();
  if (first && StringMember(*first, "type") == kExportType)
    co_return co_await ImportExported(store, *first, lines, report);
  if (!first && report.broken_lines > broken_before + 1)
    co_return Error{ErrorCode::kInvalidArgument,
                    "no line of it is a JSON object; it must be JSON Lines in UTF-8"};
  std::vector<Thread> threads = SortIntoThreads(std::move(first), lines, file, report);
  if (threads.empty() && named)
    co_return Error{ErrorCode::kInvalidArgument,
                    "it holds no messages of Claude Code's, and is no export"};
  for (Thread& thread : threads) {
    BOOST_OUTCOME_CO_TRY(co_await ImportThread(store, std::move(thread), file, report));
  }
  co_return Ok();
}

// A subagent's file comes after its parent's.
Result<std::vector<fs::path>> FilesAt(const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error))
    return Error{ErrorCode::kNotFound, "there is no file or folder " + path.string()};
  if (!fs::is_directory(path, error)) return std::vector{path};
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator
           each(path, fs::directory_options::skip_permission_denied, error),
       end;
       each != end; each.increment(error)) {
    if (std::error_code ignored;
        each->path().extension() == ".jsonl" && each->is_regular_file(ignored))
      files.push_back(each->path());
  }
  if (error) return SystemError("cannot read " + path.string(), error.value());
  if (files.empty())
    return Error{ErrorCode::kNotFound, "there is no .jsonl file in " + path.string()};
  std::ranges::sort(files, {}, [](const fs::path& file) {
    return std::pair(file.filename().native().starts_with("agent-"), file);
  });
  return files;
}

}  // namespace

Task<Result<void>> ExportSession(EventStore& store, std::string session_id,
                                 std::function<void(const Json& line)> write) {
  BOOST_OUTCOME_CO_TRY(std::vector<std::string> ids, co_await ListDescendants(store, session_id));
  ids.insert(ids.begin(), session_id);
  write({{"type", kExportType}, {"version", kExportVersion}, {"sessions", ids}});
  for (const std::string& id : ids) {
    BOOST_OUTCOME_CO_TRY(co_await ForEachRecord(store, id, 0, [&](const Record& record) {
      Json line = RecordToJson(record);
      line.erase("time");
      line.update({{"session_id", id}, {"time_ms", record.time_ms}});
      write(line);
    }));
  }
  write({{"type", kExportEndType}});
  co_return Ok();
}

Task<Result<void>> Import(EventStore& store, std::filesystem::path path, ImportReport& report) {
  BOOST_OUTCOME_CO_TRY(const auto files, FilesAt(path));
  for (const fs::path& file : files) {
    ++report.files;
    const Result<void> imported =
        co_await ImportFile(store, fs::absolute(file), file == path, report);
    if (imported) continue;
    const ErrorCode code = imported.error().code;
    // These are no fault of the file, and the next would meet them too.
    if (code == ErrorCode::kLogFull || code == ErrorCode::kLogReadOnly) co_return imported;
    report.problems.push_back(Concat(file.string(), ": ", imported.error().message));
  }
  co_return Ok();
}

}  // namespace modrail
