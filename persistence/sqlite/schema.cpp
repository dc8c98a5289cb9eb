#include "persistence/sqlite/schema.hpp"

#include <array>

#include "modrail/base/text.hpp"
#include "persistence/sqlite/calls_view.hpp"

namespace modrail::sqlite {
namespace {

constexpr std::int64_t kApplicationId = 0x6D6F6472;  // "modr". Permanent.

// Entry N takes the schema from version N to N + 1. An entry that was released never changes.
constexpr std::array kMigrations{R"sql(
CREATE TABLE sessions(
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  epoch INTEGER NOT NULL DEFAULT 0,
  parent INTEGER REFERENCES sessions,
  parent_seq INTEGER NOT NULL DEFAULT 0,
  imported_seq INTEGER NOT NULL DEFAULT 0,
  on_hold INTEGER NOT NULL DEFAULT 0,
  principal TEXT NOT NULL DEFAULT '');
CREATE INDEX sessions_by_principal ON sessions(principal) WHERE principal <> '';

-- A position is the session's number times 2^32, plus the record's seq. A session's records lie
-- together, and an append touches one b-tree and no index.
CREATE TABLE records(
  position INTEGER PRIMARY KEY,
  type TEXT NOT NULL,
  version INTEGER NOT NULL,
  time_ms INTEGER NOT NULL,
  checksum INTEGER NOT NULL,
  body TEXT NOT NULL);

CREATE TABLE payloads(digest TEXT PRIMARY KEY, content TEXT NOT NULL);

CREATE TABLE inbox(
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  session INTEGER NOT NULL REFERENCES sessions,
  kind TEXT NOT NULL,
  payload TEXT NOT NULL,
  checksum INTEGER NOT NULL);
CREATE INDEX inbox_by_session ON inbox(session, id);

CREATE TABLE snapshots(
  session INTEGER PRIMARY KEY REFERENCES sessions,
  seq INTEGER NOT NULL,
  checksum INTEGER NOT NULL,
  body TEXT NOT NULL);

CREATE VIEW events(session_id, seq, type, time, payload) AS
WITH RECURSIVE lineage(id, number, last_seq) AS (
  SELECT id, number, 0xFFFFFFFF FROM sessions
  UNION ALL
  SELECT lineage.id, parent, min(last_seq, parent_seq)
  FROM lineage JOIN sessions USING (number) WHERE parent IS NOT NULL)
SELECT
  id, position & 0xFFFFFFFF, type,
  strftime('%Y-%m-%dT%H:%M:%fZ', time_ms / 1000.0, 'unixepoch'),
  CASE WHEN instr(body, char(1)) = 0 THEN body ELSE (
    WITH RECURSIVE splice(done, rest) AS (
      SELECT '', body
      UNION ALL
      SELECT done || substr(rest, 1, instr(rest, char(1)) - 1) || coalesce(
               (SELECT content FROM payloads
                WHERE digest = substr(rest, instr(rest, char(1)) + 1, 64)), 'null'),
             substr(rest, instr(rest, char(1)) + 65)
      FROM splice WHERE instr(rest, char(1)) > 0)
    SELECT done || rest FROM splice WHERE instr(rest, char(1)) = 0) END
FROM lineage CROSS JOIN records ON position BETWEEN number << 32 AND (number << 32) + last_seq;

-- `place` orders the keys. The value of one that was removed is NULL.
CREATE TABLE shelves(
  principal TEXT NOT NULL,
  mod TEXT NOT NULL,
  name TEXT NOT NULL,
  version INTEGER NOT NULL,
  place INTEGER NOT NULL,
  position INTEGER NOT NULL,
  bytes INTEGER NOT NULL,
  value TEXT,
  PRIMARY KEY(principal, mod, name));

CREATE TABLE shelf_writes(
  token TEXT PRIMARY KEY,
  outcome TEXT NOT NULL,
  version INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE receipts(id INTEGER PRIMARY KEY, body TEXT NOT NULL);

-- `status` is 'queued' or a run's. The prompt is JSON, and is kept only until the run starts.
CREATE TABLE tasks(
  number INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  session INTEGER NOT NULL REFERENCES sessions,
  principal TEXT NOT NULL,
  idempotency_key TEXT,
  digest TEXT NOT NULL,
  prompt TEXT,
  status TEXT NOT NULL,
  first_seq INTEGER NOT NULL DEFAULT 0,
  end_seq INTEGER,
  error TEXT,
  woken INTEGER NOT NULL DEFAULT 0,
  wake_ms INTEGER,
  submitted_ms INTEGER NOT NULL,
  claimed_until_ms INTEGER NOT NULL DEFAULT 0,
  UNIQUE(principal, idempotency_key));
CREATE INDEX tasks_by_session ON tasks(session);
CREATE UNIQUE INDEX open_tasks ON tasks(session) WHERE end_seq IS NULL;
)sql",
                                 R"sql(
ALTER TABLE sessions ADD COLUMN erasures INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN tries INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sessions_by_parent ON sessions(parent) WHERE parent IS NOT NULL;

-- Which records refer to which payloads, so that an erasure reads no other session.
CREATE TABLE payload_uses(
  position INTEGER NOT NULL,
  digest TEXT NOT NULL,
  PRIMARY KEY(position, digest)) WITHOUT ROWID;

WITH RECURSIVE marks(position, rest) AS (
  SELECT position, substr(body, instr(body, char(1)) + 1) FROM records WHERE instr(body, char(1))
  UNION ALL
  SELECT position, substr(rest, instr(rest, char(1)) + 1) FROM marks WHERE instr(rest, char(1)))
INSERT OR IGNORE INTO payload_uses SELECT position, substr(rest, 1, 64) FROM marks;
CREATE INDEX payload_uses_by_digest ON payload_uses(digest);

-- A trigger also binds the processes that opened the log before it was migrated.
CREATE TRIGGER note_payload_uses AFTER INSERT ON records WHEN instr(new.body, char(1)) BEGIN
  INSERT OR IGNORE INTO payload_uses SELECT new.position, substr(rest, 1, 64) FROM (
    WITH RECURSIVE marks(rest) AS (
      SELECT substr(new.body, instr(new.body, char(1)) + 1)
      UNION ALL
      SELECT substr(rest, instr(rest, char(1)) + 1) FROM marks WHERE instr(rest, char(1)))
    SELECT rest FROM marks);
END;

-- Where the file has been opened. Caches are filed under these, and an erasure must find them.
CREATE TABLE paths(path TEXT PRIMARY KEY) WITHOUT ROWID;

-- It has 'rewrite' while the file may lock stray copies of rows: see PageWiper.
CREATE TABLE chores(name TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO chores SELECT 'rewrite' FROM sessions LIMIT 1;
)sql",
                                 kCallsView};

constexpr auto kSchemaVersion = static_cast<std::int64_t>(kMigrations.size());

}  // namespace

void CheckSchema(Database& database) {
  const std::int64_t application = database.Integer("PRAGMA application_id");
  const std::int64_t version = database.Integer("PRAGMA user_version");
  const bool empty = application == 0 && version == 0 &&
                     database.Integer("SELECT count(*) FROM sqlite_schema") == 0;
  if (!empty && (application != kApplicationId || version < 0)) {
    throw ResultError({ErrorCode::kNotALog,
                       Concat(database.path(), " is not a modrail log but another program's ",
                              "database; choose another file")});
  }
  if (version > kSchemaVersion) {
    throw ResultError({ErrorCode::kLogTooNew,
                       Concat("the log ", database.path(), " has format ", version,
                              ", and this modrail reads up to ", kSchemaVersion, "; upgrade it")});
  }
}

void Migrate(Database& database, Durability durability) {
  database.RunScript(
      Concat("PRAGMA synchronous = ", durability == Durability::kFull ? "FULL" : "NORMAL",
             "; PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216; ",
             "PRAGMA secure_delete = ON; PRAGMA max_page_count = ", PageWiper::kPagesMax));
  for (auto version = database.Integer("PRAGMA user_version"); version < kSchemaVersion;
       ++version) {
    database.RunScript(Concat("BEGIN IMMEDIATE;", kMigrations.at(version),
                              "PRAGMA application_id = ", kApplicationId,
                              "; PRAGMA user_version = ", version + 1, "; COMMIT"));
  }
}

}  // namespace modrail::sqlite
