#include "persistence/postgres/channel.hpp"
#include "persistence/src/payloads.hpp"
#include "persistence/src/sql_store.hpp"

namespace modrail {
namespace postgres {
namespace {

// As modrail_append takes them. Their long strings go to `contents`.
Json RowsOf(const std::vector<StoredRecord>& records, Json& contents) {
  Json rows = Json::array();
  for (const StoredRecord& record : records) {
    std::string body =
        ExtractPayloads(record.payload, [&](const std::string& digest, std::string_view literal) {
          return contents[digest] = literal, true;
        });
    Json& row = rows.emplace_back(Json{{"seq", record.seq},
                                       {"type", record.type},
                                       {"version", record.version},
                                       {"time_ms", record.time_ms},
                                       {"checksum", Checksum(record, body)}});
    row["body"] = std::move(body);
    if (record.principal) row["principal"] = *record.principal;
    if (const auto& mark = record.mark)
      row["mark"] = {{"status", EnumName(mark->status)},
                     {"starts_task", mark->starts_task},
                     {"wake_ms", ToJson(mark->wake_ms)},
                     {"inbox_id", ToJson(mark->inbox_id)}};
    if (const auto& write = record.write) {
      const std::string value = DumpJson(write->value);
      row["write"] = {{"token", write->token},
                      {"principal", write->principal},
                      {"mod", write->mod},
                      {"name", DumpJson(write->name)},
                      {"value", write->removes ? Json() : Json(value)},
                      {"bytes", write->removes ? 0 : write->name.size() + value.size()},
                      {"bytes_max", kModStoreBytesMax},
                      {"if_version", ToJson(write->if_version)}};
    }
  }
  return rows;
}

Result<StoredRecord> RecordOfRow(const Row& row) {
  StoredRecord record{row.Integer(0), row.Integer(3), std::string(row.Text(1)),
                      static_cast<int>(row.Integer(2)), std::string(row.Text(5))};
  if (row.IsNull(1))
    return Error{ErrorCode::kLogDamaged, Concat("record ", record.seq, " is missing")};
  // A payload that has changed gives another reference.
  if (Checksum(record, ExtractPayloads(record.payload, [](const std::string&, std::string_view) {
                 return true;
               })) == row.Integer(4))
    return record;
  return Error{ErrorCode::kLogDamaged,
               Concat("record ", record.seq, " is damaged: its checksum does not hold")};
}

void VisitRow(const Row& row, const SkimQuery& query) {
  const std::string_view body = row.Text(5);
  SkimmedRecord record{row.Integer(0),
                       row.Integer(1),
                       row.Text(2),
                       static_cast<int>(row.Integer(3)),
                       row.Integer(4),
                       body,
                       row.IsNull(6) ? body : row.Text(6)};
  record.is_abridged = HasPayloads(record.json);
  const std::string abridged = record.is_abridged ? WithEmptyPayloads(body) : "";
  if (record.is_abridged) record.json = abridged;
  query.visit(record);
}

SessionEntry SessionOfRow(const Row& row) {
  SessionEntry entry{std::string(row.Text(0)), row.Integer(1), row.Integer(2), row.Text(3) == "t"};
  if (!row.IsNull(4)) entry.parent = ForkPoint{std::string(row.Text(4)), row.Integer(5)};
  entry.on_hold = row.Text(6) == "t";
  entry.principal = row.Text(7);
  entry.has_open_task = row.Text(8) == "t";
  return entry;
}

constexpr SqlDialect kDialect{
    .select_tasks = "SELECT " MODRAIL_TASK_COLUMNS(
        "NULL", "s.last_seq") " FROM tasks t JOIN sessions s ON s.number = t.session ",
    .task_is_listed = "t.id = ANY (ARRAY (SELECT jsonb_array_elements_text($1)))",
    .open_tasks = "tasks",
    .end_claim = "claimed_until = '-infinity'",
    .tell_workers = "RETURNING pg_notify('modrail', '')",
    .quotes_keys = true};  // Text cannot hold a NUL here.

class PostgresStore final : public SqlStore {
 public:
  PostgresStore(const std::string& url, PostgresOptions options)
      : SqlStore(kDialect), name_(NameOfUrl(url)), channel_(url, options), lease_(options.lease) {}

  void Open() { channel_.Open(); }

  Task<Result<SessionLock>> Acquire(std::string session_id, std::int64_t edition) override {
    SessionLock lock;
    BOOST_OUTCOME_CO_TRY(co_await channel_.OnThread(
        [&]() -> Task<> { lock = co_await channel_.link().Acquire(session_id, edition); }));
    co_return lock;
  }

  Task<Result<void>> Release(SessionLock lock) override {
    return channel_.OnThread(
        [this, lock = std::move(lock)] { return channel_.link().Release(lock); });
  }

  Task<Result<void>> Append(SessionLock lock, std::int64_t expected_seq,
                            std::vector<StoredRecord> records) override {
    BOOST_OUTCOME_CO_TRY(CheckSequence(expected_seq, records));
    BOOST_OUTCOME_CO_TRY(co_await channel_.OnThread([&]() -> Task<> {
      Json contents = Json::object();
      const std::string rows = DumpJson(RowsOf(records, contents));
      co_await channel_.link().Persist([&](bool again) {
        return channel_.link().QueryOnce("SELECT modrail_append($1, $2, $3, $4, $5, $6)",
                                         {lock.session_id, Concat(lock.epoch), Concat(expected_seq),
                                          rows, DumpJson(contents), again ? "t" : "f"});
      });
      co_await channel_.link().Confirm(lock.session_id);
    }));
    // The process may have been stopped since the commit, and the caller is about to act on it.
    if (channel_.link().LeaseIsSure()) co_return Ok();
    co_return co_await channel_.OnThread([&] { return channel_.link().Confirm(lock.session_id); });
  }

  Task<Result<std::vector<StoredRecord>>> Read(std::string session_id, RecordQuery query) override {
    BOOST_OUTCOME_CO_TRY(
        auto rows,
        co_await All({"SELECT * FROM modrail_read($1, $2, $3, $4, $5)",
                      {session_id, Concat(std::min(query.after_seq, kSeqMax)), Concat(query.limit),
                       DumpJson(query.types), query.newest_first ? "t" : "f"}},
                     RecordOfRow));
    if (!rows.empty() && !rows[0])
      co_return Error{ErrorCode::kLogDamaged,
                      Concat("in the session \"", session_id, "\", ", rows[0].error().message)};
    std::vector<StoredRecord> records;
    for (std::size_t i = 0; i < rows.size() && rows[i]; ++i)
      records.push_back(std::move(rows[i]).value());
    co_return records;
  }

  Task<Result<void>> Skim(std::string session_id, const SkimQuery& query) override {
    // OFFSET keeps the planner from reading all records for the join.
    return Execute(
        {"SELECT r.* FROM modrail_session($1) s, modrail_lineage(s.number) l, LATERAL (SELECT "
         "position & 4294967295 AS seq, time_ms, type, version, checksum, body, CASE WHEN "
         "strpos(body, chr(1)) > 0 AND NOT $5::jsonb ? type THEN modrail_expand(body) END FROM "
         "records WHERE position BETWEEN (l.number << 32) + greatest(l.first_seq, $2::bigint + 1) "
         "AND (l.number << 32) + least(l.last_seq, $3::bigint) AND $4::jsonb ? type OFFSET 0) r "
         "ORDER BY seq",
         {std::move(session_id), Concat(query.after_seq), Concat(query.last_seq),
          DumpJson(query.types), DumpJson(query.abridged_types)}},
        [&query](const Row& row) { VisitRow(row, query); });
  }

  Task<Result<std::vector<SessionEntry>>> List(SessionFilter filter) override {
#define MODRAIL_SELECT_SESSIONS(condition)                                                   \
  "SELECT * FROM (SELECT s.id, s.last_seq, CASE WHEN s.last_seq > 0 THEN s.updated_ms ELSE " \
  "(SELECT max(submitted_ms) FROM tasks WHERE session = s.number) END AS time_ms, "          \
  "modrail_is_alive(s.holder), p.id AS parent_id, s.parent_seq, s.on_hold, s.principal, "    \
  "EXISTS (SELECT FROM tasks WHERE session = s.number AND end_seq IS NULL) "                 \
  "FROM sessions s LEFT JOIN sessions p ON p.number = s.parent) s WHERE time_ms IS NOT "     \
  "NULL " condition " ORDER BY time_ms DESC, id COLLATE \"C\" DESC"
    Statement select{MODRAIL_SELECT_SESSIONS("")};
    if (filter.principal)
      select = {MODRAIL_SELECT_SESSIONS("AND s.principal = $1"), {*filter.principal}};
    if (filter.parent_id)
      select = {MODRAIL_SELECT_SESSIONS("AND parent_id = $1"), {*filter.parent_id}};
    if (filter.id) select = {MODRAIL_SELECT_SESSIONS("AND s.id = $1"), {*filter.id}};
    BOOST_OUTCOME_CO_TRY(auto entries, co_await All(std::move(select), SessionOfRow));
    std::erase_if(entries, [&](const SessionEntry& entry) {
      return filter.principal && entry.principal != filter.principal;
    });
    co_return entries;
  }

  Task<Result<void>> Fork(ForkPoint parent, std::string session_id) override {
    return Change("SELECT modrail_fork($1, $2, $3)",
                  {parent.session_id, Concat(parent.seq), session_id});
  }

  Task<Result<std::int64_t>> Post(std::string session_id, std::string kind, Json payload) override {
    BOOST_OUTCOME_CO_TRY(CheckJson(payload));
    BOOST_OUTCOME_CO_TRY(const std::int64_t number,
                         co_await Number({"SELECT number FROM modrail_session($1)", {session_id}}));
    const std::string text = DumpJson(payload);
    Rows posted;
    BOOST_OUTCOME_CO_TRY(co_await channel_.OnThread([&]() -> Task<> {
      posted = co_await channel_.link().QueryOnce(
          "SELECT modrail_post($1, $2, $3, $4, $5)",
          {session_id, Concat(number), kind, text, Concat(EntryChecksum(number, kind, text))});
    }));
    co_return posted.front().Integer(0);
  }

  std::shared_ptr<void> Listen(const std::string& session_id,
                               std::function<void()> changed) override {
    return channel_.Listen(session_id, std::move(changed));
  }

  // Its payloads stand in it, since PostgreSQL compresses it anyway.
  Task<Result<void>> SaveSnapshot(std::string session_id,
                                  std::optional<Snapshot> snapshot) override {
    if (!snapshot)
      return Change(
          "DELETE FROM snapshots WHERE session = (SELECT number FROM modrail_session($1))",
          {session_id});
    return Change("SELECT modrail_save_snapshot($1, $2, $3, $4)",
                  {session_id, Concat(snapshot->seq),
                   Concat(Checksum({snapshot->seq}, snapshot->state)), snapshot->state});
  }

  Task<Result<std::optional<Snapshot>>> LoadSnapshot(std::string session_id) override {
    std::optional<Snapshot> snapshot;
    BOOST_OUTCOME_CO_TRY(co_await Execute(
        {"SELECT seq, checksum, body FROM modrail_session($1) s, modrail_lineage(s.number) l JOIN "
         "snapshots ON session = l.number WHERE seq <= l.last_seq ORDER BY seq DESC LIMIT 1",
         {session_id}},
        [&](const Row& row) {
          if (Checksum({row.Integer(0)}, row.Text(2)) == row.Integer(1))
            snapshot = {row.Integer(0), std::string(row.Text(2))};
        }));
    co_return snapshot;
  }

  Task<Result<void>> MarkImported(std::string session_id, std::int64_t seq,
                                  std::int64_t inbox_id) override {
    BOOST_OUTCOME_CO_TRY(CheckInboxId(inbox_id));
    // The margin is for the ids that others take between the look and the change.
    co_return co_await Change(
        "WITH marked AS (UPDATE sessions SET imported_seq = greatest(imported_seq, $2) WHERE "
        "number = (SELECT number FROM modrail_session($1))) "
        "SELECT setval('inbox_ids', $3::bigint + 10000) FROM inbox_ids WHERE last_value <= $3",
        {session_id, Concat(seq), Concat(inbox_id)});
  }

  Task<Result<void>> Erase(Erasure erasure) override {
    co_return co_await channel_.OnThread([&]() -> Task<> {
      Json order{{"removes", erasure.removes}, {"receipt", DumpJson(erasure.receipt)},
                 {"contents", Json::object()}, {"sessions", Json::array()},
                 {"inbox", Json::array()},     {"shelves", Json::array()},
                 {"tasks", Json::array()},     {"redacts", erasure.redact != nullptr}};
      for (const Erasure::Session& session : erasure.sessions)
        order["sessions"].push_back({{"id", session.id},
                                     {"last_seq", ToJson(session.last_seq)},
                                     {"rows", RowsOf(session.rewritten, order["contents"])}});
      if (erasure.redact) co_await RedactOtherTables(erasure, order);
      co_await channel_.link().QueryOnce("SELECT modrail_erase($1)", {DumpJson(order)});
    });
  }

  // VACUUM FULL would stop every worker for as long as it takes.
  Task<Result<void>> Purge() override {
    return Change("VACUUM records, payloads, payload_uses, inbox, snapshots, shelves, tasks", {});
  }

  Task<Result<void>> Backup(std::filesystem::path file) override {
    return channel_.OnThread(
        [this, file = std::move(file)] { return CopyToSqlite(channel_.link(), file); });
  }

  std::string Name() const override { return name_; }

 private:
  Task<Result<void>> Execute(Statement statement, RowReader read) override {
    co_return co_await channel_.OnThread([&]() -> Task<> {
      const Rows rows = co_await channel_.link().Query(statement.sql, std::move(statement.values));
      for (const Row& row : rows) read(row);
    });
  }

  bool is_read_only() override { return channel_.link().unwritable().has_value(); }

  Task<Result<std::string>> Admit(TaskRequest request) override {
    const Json task{{"id", request.id},
                    {"session_id", request.session_id},
                    {"principal", request.principal},
                    {"prompt", DumpJson(request.prompt)},
                    {"idempotency_key", request.idempotency_key},
                    {"digest", request.digest},
                    {"queued_max", request.queued_max},
                    {"run_is_open", request.run_is_open},
                    {"adopted_seq", request.adopted_seq}};
    std::string id;
    BOOST_OUTCOME_CO_TRY(co_await Execute({"SELECT modrail_submit($1)", {DumpJson(task)}, true},
                                          [&](const Row& row) { id = row.Text(0); }));
    co_return id;
  }

  // One statement with no function of ours to choose the tasks: that would see a later moment than
  // the join does, which would then drop those whose sessions are new.
  Task<Result<std::vector<TaskEntry>>> Claim(std::int64_t count, bool last_try) override {
    // clang-format off
    const char* claim =
        "WITH chosen AS MATERIALIZED (SELECT t.number FROM tasks t JOIN sessions s ON s.number = "
        "t.session WHERE end_seq IS NULL AND claimed_until < clock_timestamp() AND (tries + 1 = $3) "
        "= $4 AND (status <> 'suspended' OR woken OR wake_ms <= extract(epoch FROM "
        "clock_timestamp()) * 1000) AND (holder IS NULL OR NOT modrail_is_alive(holder)) "
        "ORDER BY t.number LIMIT $1 FOR UPDATE OF t SKIP LOCKED), "
        "claimed AS (UPDATE tasks SET claimed_until = clock_timestamp() + $2::bigint * interval "
        "'1 ms', tries = tries + 1, woken = false, wake_ms = NULL, status = replace(status, "
        "'suspended', 'running') FROM chosen WHERE tasks.number = chosen.number RETURNING tasks.*) "
        "SELECT " MODRAIL_TASK_COLUMNS("t.prompt", "0") ", t.tries "
        "FROM claimed t JOIN sessions s ON s.number = t.session ORDER BY t.number";
    // clang-format on
    return All(
        {claim,
         {Concat(count), Concat(lease_.count()), Concat(kTaskTriesMax), last_try ? "t" : "f"},
         /*writes=*/true},
        [](const Row& row) {
          TaskEntry task = TaskOfRow(row);
          task.tries = row.Integer(9);
          return task;
        });
  }

  // Adds to `order` those that change.
  Task<> RedactOtherTables(const Erasure& erasure, Json& order) {
    Json ids = Json::array();
    for (const Erasure::Session& session : erasure.sessions) ids.push_back(session.id);
    const Rows rows = co_await channel_.link().Query(
        "WITH chosen AS (SELECT number FROM sessions WHERE $1::jsonb ? id) "
        "SELECT id, payload, kind, session, 'inbox' FROM inbox WHERE $2 OR session IN (TABLE "
        "chosen) "
        "UNION ALL SELECT number, prompt, NULL, NULL, 'tasks' FROM tasks WHERE prompt IS NOT NULL "
        "AND ($2 OR session IN (TABLE chosen)) "
        "UNION ALL SELECT position, value, NULL, NULL, 'shelves' FROM shelves WHERE value IS NOT "
        "NULL "
        "AND ($2 OR position >> 32 IN (TABLE chosen))",
        {DumpJson(ids), erasure.everywhere ? "t" : "f"});
    for (const Row& row : rows) {
      auto data = ParseStored(row.Text(1));
      if (!data || !erasure.redact(data.value(), row.Text(4) == "shelves")) continue;
      const std::string text = DumpJson(data.value());
      if (row.Text(4) == "tasks")
        order["tasks"].push_back({{"number", row.Integer(0)}, {"prompt", text}});
      else if (row.Text(4) == "shelves")
        order["shelves"].push_back({{"position", row.Integer(0)}, {"value", text}});
      else
        order["inbox"].push_back({{"id", row.Integer(0)},
                                  {"payload", text},
                                  {"checksum", EntryChecksum(row.Integer(3), row.Text(2), text)}});
    }
  }

  std::string name_;
  Channel channel_;
  std::chrono::milliseconds lease_;  // A claim lasts as long.
};

}  // namespace
}  // namespace postgres

Result<std::shared_ptr<EventStore>> OpenPostgresStore(const std::string& url,
                                                      PostgresOptions options) {
  try {
    const auto store = std::make_shared<postgres::PostgresStore>(url, options);
    store->Open();
    return store;
  } catch (const ResultError& error) {
    const bool is_foreign = error.code() == ErrorCode::kNotALog;
    return Error{error.code(),
                 Concat(error.what(),
                        is_foreign ? ". The log needs a database or a schema of its own" : "")};
  }
}

}  // namespace modrail
