// The part of SqliteLog that reads, and that finds damage.

#include <algorithm>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "persistence/sqlite/schema.hpp"
#include "persistence/sqlite/sqlite_log.hpp"
#include "persistence/src/checksums.hpp"
#include "persistence/src/payloads.hpp"
#include "persistence/src/rows.hpp"

namespace modrail::sqlite {
namespace {

constexpr std::size_t kPageBytesMax = 8 * 1024 * 1024;

}  // namespace

struct SqliteLog::Page {
  std::vector<StoredRecord> records;
  std::size_t bytes = 0;
  std::optional<Error> damage;
  bool full = false;
};

std::vector<SqliteLog::Stretch> SqliteLog::Lineage(const SessionRow& session) {
  std::vector<Stretch> lineage;
  std::int64_t last_seq = LastSeqAtMost(session);
  for (SessionRow each = session;;) {
    if (each.parent_seq < last_seq) lineage.push_back({each.number, each.parent_seq + 1, last_seq});
    last_seq = std::min(last_seq, each.parent_seq);
    if (each.parent == 0) return lineage;
    each = ParentOf(each);
  }
}

SqliteLog::SessionRow SqliteLog::ParentOf(const SessionRow& fork) {
  // A parent is always older than its fork, which rules out a cycle in a damaged file.
  Rows parent =
      database_->Query("SELECT parent, parent_seq FROM sessions WHERE number = ? AND number < ?",
                       fork.parent, fork.number);
  if (!parent.Next()) throw ResultError({ErrorCode::kLogDamaged, "a fork's parent is missing"});
  return {fork.parent, 0, parent.Integer(0), parent.Integer(1)};
}

std::int64_t SqliteLog::TimeOfRecord(const SessionRow& session, std::int64_t seq, Times& known) {
  SessionRow owner = session;
  while (seq <= owner.parent_seq && !known.contains(Position(owner.number, seq)))
    owner = ParentOf(owner);
  const std::int64_t position = Position(owner.number, seq);
  const std::int64_t time_ms =
      known.contains(position)
          ? known.at(position)
          : database_->Integer("SELECT time_ms FROM records WHERE position = ?", position);
  return known[Position(session.number, seq)] = time_ms;
}

Result<StoredRecord> SqliteLog::Restore(const Rows& row) {
  StoredRecord record{row.Integer(0) & kSeqMax, row.Integer(3), std::string(row.Text(1)),
                      static_cast<int>(row.Integer(2))};
  const auto damaged = [&](std::string_view how) {
    return Error{ErrorCode::kLogDamaged, Concat("record ", record.seq, " is damaged: ", how)};
  };
  if (Checksum(record, row.Text(5)) != row.Integer(4)) return damaged("its checksum does not hold");
  auto payload = WithPayloads(row.Text(5));
  if (!payload) return damaged("a payload of it is missing or changed");
  record.payload = std::move(*payload);
  return record;
}

std::optional<std::string> SqliteLog::WithPayloads(std::string_view body) {
  bool whole = true;
  std::string json = InlinePayloads(body, [&](std::string_view digest) {
    Rows payload = database_->Query("SELECT content FROM payloads WHERE digest = ?", digest);
    whole = whole && payload.Next() && Sha256({payload.Text(0)}) == digest;
    return whole ? std::string(payload.Text(0)) : "";
  });
  return whole ? std::optional(std::move(json)) : std::nullopt;
}

void SqliteLog::ReadStretch(const Stretch& stretch, const RecordQuery& query, Page& page) {
  const std::int64_t first = std::max(stretch.first_seq, std::min(query.after_seq, kSeqMax) + 1);
  if (first > stretch.last_seq) return;
  Rows row = database_->Query(
      query.newest_first
          ? "SELECT * FROM records WHERE position BETWEEN ? AND ? ORDER BY position DESC"
          : "SELECT * FROM records WHERE position BETWEEN ? AND ? ORDER BY position",
      Position(stretch.number, first), Position(stretch.number, stretch.last_seq));
  const std::int64_t step = query.newest_first ? -1 : 1;
  for (std::int64_t seq = query.newest_first ? stretch.last_seq : first;
       seq >= first && seq <= stretch.last_seq && !page.full && !page.damage; seq += step) {
    if (!row.Next() || (row.Integer(0) & kSeqMax) != seq) {
      page.damage = Error{ErrorCode::kLogDamaged, Concat("record ", seq, " is missing")};
    } else if (query.types.empty() || std::ranges::count(query.types, row.Text(1)) != 0) {
      auto record = Restore(row);
      if (!record) {
        page.damage = record.error();
        return;
      }
      page.bytes += record.value().payload.size();
      page.records.push_back(std::move(record).value());
      page.full = std::ssize(page.records) >= query.limit || page.bytes >= kPageBytesMax;
    }
  }
}

std::vector<StoredRecord> SqliteLog::Read(const std::string& session_id, const RecordQuery& query) {
  std::vector<Stretch> lineage = Lineage(Get(session_id));
  if (!query.newest_first) std::ranges::reverse(lineage);
  Page page;
  const auto unreadable = DamageIn([&] {
    for (const Stretch& stretch : lineage) ReadStretch(stretch, query, page);
  });
  if (unreadable) page.damage = unreadable;
  if (page.damage && page.records.empty()) {
    throw ResultError(
        {page.damage->code, Concat("in the session \"", session_id, "\", ", page.damage->message)});
  }
  return std::move(page.records);
}

void SqliteLog::VisitRow(const Rows& row, std::string_view type, const SkimQuery& query) {
  const std::string_view body = row.Text(5);
  SkimmedRecord record{
      row.Integer(0) & kSeqMax, row.Integer(3), type, static_cast<int>(row.Integer(2)),
      row.Integer(4),           body,           body};
  if (!HasPayloads(body)) return query.visit(record);
  const auto load = [this](std::string_view digest) {
    Rows payload = database_->Query("SELECT content FROM payloads WHERE digest = ?", digest);
    return std::string(payload.Next() ? payload.Text(0) : "null");
  };
  record.is_abridged = std::ranges::count(query.abridged_types, type) != 0;
  const std::string json =
      record.is_abridged ? WithEmptyPayloads(body) : InlinePayloads(body, load);
  record.json = json;
  query.visit(record);
}

void SqliteLog::Skim(const std::string& session_id, const SkimQuery& query) {
  std::vector<Stretch> lineage = Lineage(Get(session_id));
  std::ranges::reverse(lineage);
  for (const Stretch& stretch : lineage) {
    Rows row =
        database_->Query("SELECT * FROM records WHERE position BETWEEN ? AND ? ORDER BY position",
                         Position(stretch.number, std::max(stretch.first_seq, query.after_seq + 1)),
                         Position(stretch.number, std::min(stretch.last_seq, query.last_seq)));
    while (row.Next()) {
      const std::string_view type = row.Text(1);
      if (std::ranges::find(query.types, type) != query.types.end()) VisitRow(row, type, query);
    }
  }
}

SessionEntry SqliteLog::Describe(const Rows& row, Times& times) {
  SessionEntry entry{std::string(row.Text(0))};
  entry.damage = DamageIn([&] {
    const SessionRow session{row.Integer(1), 0, row.Integer(2), row.Integer(3)};
    entry.last_seq = LastSeq(session);
    entry.updated_ms =
        entry.last_seq == 0
            ? database_->Integer("SELECT max(submitted_ms) FROM tasks WHERE session = ?",
                                 session.number)
            : TimeOfRecord(session, entry.last_seq, times);
  });
  entry.locked = locks_.IsLocked(row.Integer(1));
  entry.on_hold = row.Integer(5) != 0;
  entry.principal = row.Text(6);
  entry.has_open_task = row.Integer(7) != 0;
  if (!row.IsNull(4)) entry.parent = ForkPoint{std::string(row.Text(4)), row.Integer(3)};
  return entry;
}

std::vector<SessionEntry> SqliteLog::List(const SessionFilter& filter) {
#define MODRAIL_SELECT_SESSIONS                                                   \
  "SELECT s.id, s.number, s.parent, s.parent_seq, p.id, s.on_hold, s.principal, " \
  "EXISTS (SELECT 1 FROM tasks WHERE session = s.number AND end_seq IS NULL) "    \
  "FROM sessions s LEFT JOIN sessions p ON p.number = s.parent"
  std::vector<SessionEntry> entries;
  Rows row =
      filter.id ? database_->Query(MODRAIL_SELECT_SESSIONS " WHERE s.id = ?", *filter.id)
      : filter.parent_id
          ? database_->Query(MODRAIL_SELECT_SESSIONS
                             " WHERE s.parent = (SELECT number FROM sessions WHERE id = ?)",
                             *filter.parent_id)
      : !filter.principal.value_or("").empty()
          ? database_->Query(MODRAIL_SELECT_SESSIONS " WHERE s.principal = ? AND s.principal <> ''",
                             *filter.principal)
          : database_->Query(MODRAIL_SELECT_SESSIONS);
  for (Times times; row.Next();) {
    if (filter.principal && *filter.principal != row.Text(6)) continue;
    SessionEntry entry = Describe(row, times);
    if (entry.last_seq > 0 || entry.updated_ms > 0 || entry.damage)
      entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, std::greater(),
                    [](const SessionEntry& entry) { return std::tie(entry.updated_ms, entry.id); });
  return entries;
}

std::optional<Snapshot> SqliteLog::LoadSnapshot(const std::string& session_id) {
  std::optional<Snapshot> snapshot;
  (void)DamageIn([&] {
    for (const Stretch& stretch : Lineage(Get(session_id))) {
      Rows row = database_->Query(
          "SELECT seq, checksum, body FROM snapshots WHERE session = ? AND seq <= ?",
          stretch.number, stretch.last_seq);
      if (!row.Next() || Checksum({row.Integer(0)}, row.Text(2)) != row.Integer(1)) continue;
      if (auto state = WithPayloads(row.Text(2))) snapshot = {row.Integer(0), std::move(*state)};
      return;
    }
  });
  return snapshot;
}

std::vector<std::string> SqliteLog::CheckIntegrity() {
  std::vector<std::string> problems;
  if (damage_) problems.push_back(damage_->message);
  const auto unreadable = DamageIn([&] {
    for (Rows row = database_->Query("PRAGMA integrity_check(20)"); row.Next();) {
      if (row.Text(0) != "ok") problems.emplace_back(row.Text(0));
    }
    if (const auto count = database_->Integer("SELECT count(*) FROM records WHERE position >> 32 "
                                              "NOT IN (SELECT number FROM sessions)"))
      problems.push_back(Concat(count, " records belong to a session that is missing"));
  });
  if (unreadable) problems.push_back(unreadable->message);
  return problems;
}

}  // namespace modrail::sqlite
