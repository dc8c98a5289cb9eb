#include "modrail/engine/history.hpp"

#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "engine/src/history/masked_settings.hpp"
#include "engine/src/journal/loading.hpp"
#include "engine/src/journal/names.hpp"
#include "modrail/base/text.hpp"

namespace modrail {
namespace {

Task<Result<std::optional<Record>>> FindRecord(EventStore& store, std::string session_id,
                                               RecordQuery query) {
  query.limit = 1;
  BOOST_OUTCOME_CO_TRY(const auto found,
                       co_await store.Read(std::move(session_id), std::move(query)));
  if (found.empty()) co_return std::optional<Record>();
  BOOST_OUTCOME_CO_TRY(Record record, DecodeRecord(found.front()));
  co_return std::optional(std::move(record));
}

// The latest record of one of `Types` since the snapshot; without one, the snapshot's state.
template <class... Types>
Task<Result<std::variant<Record, SessionState>>> FindLatest(EventStore& store,
                                                            std::string session_id,
                                                            SessionState snapshot) {
  const RecordQuery query{
      .after_seq = snapshot.seq, .types = {std::string(Types::kType)...}, .newest_first = true};
  BOOST_OUTCOME_CO_TRY(auto found, co_await FindRecord(store, session_id, query));
  if (found) co_return std::variant<Record, SessionState>(std::move(*found));
  co_return std::variant<Record, SessionState>(std::move(snapshot));
}

Task<Result<std::optional<RunStatus>>> StatusSince(EventStore& store, std::string session_id,
                                                   SessionState snapshot) {
  auto finding = FindLatest<RunStarted, RunSuspended, RunResumed, RunEnded>(
      store, std::move(session_id), std::move(snapshot));
  BOOST_OUTCOME_CO_TRY(const auto latest, co_await std::move(finding));
  if (const auto* state = std::get_if<SessionState>(&latest))
    co_return state->run ? std::optional(state->run->status) : std::nullopt;
  const auto& record = std::get<Record>(latest);
  if (const auto* ended = record.As<RunEnded>()) co_return std::optional(ended->status);
  co_return std::optional(record.As<RunSuspended>() != nullptr ? RunStatus::kSuspended
                                                               : RunStatus::kRunning);
}

// Gives `summary` the last title among the records after `seq`, if there is one.
Task<Result<void>> TakeTitleSince(EventStore& store, std::int64_t seq, SessionSummary& summary) {
  RecordQuery query{.after_seq = seq, .types = {std::string(ModRecorded::kType)}};
  while (true) {
    BOOST_OUTCOME_CO_TRY(const auto page, co_await store.Read(summary.entry.id, query));
    if (page.empty()) co_return Ok();
    for (const StoredRecord& stored : page) {
      BOOST_OUTCOME_CO_TRY(const Record record, DecodeRecord(stored));
      if (auto title = record.As<ModRecorded>()->title()) summary.title = std::move(title);
    }
    query.after_seq = page.back().seq;
  }
}

// Looks at the last records only, so that it takes the same time for any length of session.
Task<Result<void>> CheckCanFork(EventStore& store, const ForkPoint& parent) {
  constexpr std::int64_t kRecordsChecked = 1000;
  BOOST_OUTCOME_CO_TRY(const auto agent, co_await LoadAgentIdentity(store, parent.session_id));
  if (agent) {
    co_return Error{ErrorCode::kInvalidArgument,
                    Concat("a subagent's session runs only within its parent's; fork \"",
                           agent->root_id, "\"")};
  }
  std::int64_t seq = std::max(parent.seq, kRecordsChecked) - kRecordsChecked;
  const std::int64_t snapshot_seq =
      (co_await engine::LoadSnapshotState(store, parent.session_id)).seq;
  if (snapshot_seq <= parent.seq) seq = std::max(seq, snapshot_seq);
  // The records are read only so that damage among them fails the fork.
  while (seq < parent.seq) {
    BOOST_OUTCOME_CO_TRY(const auto page,
                         co_await store.Read(parent.session_id, {seq, parent.seq - seq}));
    if (page.empty()) break;
    seq = page.back().seq;
  }
  co_return Ok();
}

Task<Result<void>> Summarize(EventStore& store, SessionSummary& summary) {
  BOOST_OUTCOME_CO_TRY(
      const auto first,
      co_await FindRecord(store, summary.entry.id, {.types = {std::string(RunStarted::kType)}}));
  if (first) summary.prompt = first->As<RunStarted>()->prompt;
  BOOST_OUTCOME_CO_TRY(summary.agent, co_await LoadAgentIdentity(store, summary.entry.id));
  SessionState snapshot = co_await engine::LoadSnapshotState(store, summary.entry.id);
  summary.title = snapshot.title;
  BOOST_OUTCOME_CO_TRY(co_await TakeTitleSince(store, snapshot.seq, summary));
  BOOST_OUTCOME_CO_TRY(summary.status,
                       co_await StatusSince(store, summary.entry.id, std::move(snapshot)));
  co_return Ok();
}

}  // namespace

Task<Result<SessionSettings>> LoadSettings(EventStore& store, std::string session_id) {
  SessionState snapshot = co_await engine::LoadSnapshotState(store, session_id);
  BOOST_OUTCOME_CO_TRY(const auto latest,
                       co_await FindLatest<SessionOpened>(store, session_id, std::move(snapshot)));
  // Only a leg that ran here takes a snapshot.
  const auto* opened = std::get_if<Record>(&latest);
  SessionSettings settings = co_await engine::MendMaskedSettings(
      store, session_id,
      opened != nullptr ? opened->As<SessionOpened>()->settings
                        : std::get<SessionState>(latest).settings);
  if (opened == nullptr) co_return settings;
  BOOST_OUTCOME_CO_TRY(const std::int64_t imported_seq, co_await store.ImportedSeq(session_id));
  if (opened->seq <= imported_seq) settings.embedder = nullptr;
  co_return settings;
}

Task<Result<std::optional<RunStatus>>> LoadStatus(EventStore& store, std::string session_id) {
  SessionState snapshot = co_await engine::LoadSnapshotState(store, session_id);
  co_return co_await StatusSince(store, std::move(session_id), std::move(snapshot));
}

Task<Result<std::optional<AgentIdentity>>> LoadAgentIdentity(EventStore& store,
                                                             std::string session_id) {
  BOOST_OUTCOME_CO_TRY(const auto first, co_await FindRecord(store, std::move(session_id), {}));
  const auto* descended = first ? first->As<SessionDescended>() : nullptr;
  co_return descended != nullptr ? std::optional(descended->agent) : std::nullopt;
}

Result<std::string> ChooseSessionId(std::string id) {
  if (id.empty()) return to_string(boost::uuids::random_generator()());
  if (engine::IsName(id, "_-.", 128) && absl::ascii_isalnum(id.front())) return id;
  return Error{ErrorCode::kInvalidArgument,
               Concat("\"", Abbreviate(id, 140), "\" is no session id: use up to 128 letters, ",
                      "digits, _, - and ., beginning with a letter or digit")};
}

Task<Result<std::string>> ForkSession(EventStore& store, ForkPoint parent, std::string session_id) {
  BOOST_OUTCOME_CO_TRY(session_id, ChooseSessionId(std::move(session_id)));
  BOOST_OUTCOME_CO_TRY(co_await CheckCanFork(store, parent));
  BOOST_OUTCOME_CO_TRY(co_await store.Fork(std::move(parent), session_id));
  co_return session_id;
}

Task<SessionSummary> SummarizeSession(EventStore& store, SessionEntry entry) {
  SessionSummary summary{std::move(entry)};
  if (const auto read = co_await Summarize(store, summary); !read) summary.damage = read.error();
  if (summary.entry.damage) summary.damage = summary.entry.damage;
  co_return summary;
}

Task<Result<std::vector<SessionSummary>>> ListSessions(EventStore& store) {
  BOOST_OUTCOME_CO_TRY(auto entries, co_await store.List());
  std::vector<SessionSummary> summaries;
  summaries.reserve(entries.size());
  for (SessionEntry& entry : entries)
    summaries.push_back(co_await SummarizeSession(store, std::move(entry)));
  co_return summaries;
}

}  // namespace modrail
