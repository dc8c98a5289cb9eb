// The routes for sessions, their records and comparisons.

#include <absl/strings/numbers.h>

#include "debugger/session_cache.hpp"
#include "modrail/base/async.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/inspect.hpp"
#include "platform/terminal.hpp"

namespace modrail::debugger {
namespace {

constexpr std::size_t kFeedsKeptMax = 8;
constexpr std::size_t kCountedAtOnceMax = 16;
// How long one request counts sessions. The first is short, so that the newest show at once.
constexpr std::chrono::milliseconds kFirstCountingTime{40};
constexpr std::chrono::milliseconds kLaterCountingTime{400};

using Cache = std::shared_ptr<SessionCache>;

Result<std::int64_t> SeqIn(const std::string& segment) {
  if (std::int64_t seq = 0; absl::SimpleAtoi(segment, &seq) && seq >= 0) return seq;
  return Error{ErrorCode::kNotFound, "there is no such record"};
}

// When this number changes, the page drops all that it holds.
Answer ShowErasures(Cache cache, const Request& request) {
  BOOST_OUTCOME_CO_TRY(const auto kept, co_await cache->Open(request.context));
  co_return Json(kept->erasures);
}

// Takes sessions from the front of `rest`, until the time is up.
Task<> CountUntil(EventStore& store, Catalogue& catalogue, std::span<const SessionEntry>& rest,
                  std::chrono::steady_clock::time_point deadline) {
  while (!rest.empty() && std::chrono::steady_clock::now() < deadline) {
    const SessionEntry& entry = rest.front();
    rest = rest.subspan(1);
    co_await catalogue.Count(store, entry);
  }
}

// Gives how many of `entries` are left. Several are under way at once, so the store never waits.
Task<std::size_t> CountSome(EventStore& store, Catalogue& catalogue,
                            const std::vector<SessionEntry>& entries,
                            std::chrono::milliseconds time) {
  std::vector<SessionEntry> stale;
  std::ranges::copy_if(entries, std::back_inserter(stale),
                       [&](const SessionEntry& entry) { return !catalogue.IsCurrent(entry); });
  std::span<const SessionEntry> rest(stale);
  const auto deadline = std::chrono::steady_clock::now() + time;
  const auto executor = co_await asio::this_coro::executor;
  std::vector<std::shared_ptr<Job>> jobs;
  while (jobs.size() < kCountedAtOnceMax && !rest.empty())
    jobs.push_back(Job::Start(executor, CountUntil(store, catalogue, rest, deadline)));
  co_await Job::Join(std::move(jobs));
  co_return rest.size();
}

// The rows that changed after the version `after`. The page asks again while some are `uncounted`.
Answer ShowSessions(Cache cache, const Request& request) {
  BOOST_OUTCOME_CO_TRY(const std::int64_t after, request.Number("after", 0));
  BOOST_OUTCOME_CO_TRY(const auto kept, co_await cache->Open(request.context));
  BOOST_OUTCOME_CO_TRY(const auto entries, co_await request.context.ListSessions());
  Catalogue& catalogue = kept->catalogue;
  const std::size_t uncounted = co_await CountSome(
      request.store(), catalogue, entries, after == 0 ? kFirstCountingTime : kLaterCountingTime);
  Json answer{{"version", catalogue.version()}, {"uncounted", uncounted}};
  Json& rows = answer["sessions"] = Json::array();
  for (const SessionEntry& entry : entries) {
    if (const Json* row = catalogue.Find(entry.id, after)) rows.push_back(*row);
  }
  co_return answer;
}

// The rows of a session, of its subagents at any depth, and of the session that started it.
Answer FamilyJson(const Context& context, Catalogue& catalogue, std::string session_id) {
  Json rows = Json::array();
  std::set<std::string> seen;
  std::string parent_id;
  for (std::vector<std::string> rest{session_id}; !rest.empty();) {
    const std::string id = std::move(rest.back());
    rest.pop_back();
    if (!seen.insert(id).second) continue;
    const auto entry = co_await context.FindSession(id);
    if (!entry && entry.error().code == ErrorCode::kNotFound && id != session_id) continue;
    BOOST_OUTCOME_CO_TRY(entry);
    co_await catalogue.Count(*context.store, entry.value());
    const Json& row = rows.emplace_back(*catalogue.Find(id));
    if (id == parent_id) continue;
    for (const Json& subagent : Member(row, "subagents")) rest.push_back(subagent);
    if (id != session_id || !row.contains("agent")) continue;
    parent_id = StringMember(row["agent"], "parent_id");
    rest.push_back(parent_id);
  }
  co_return rows;
}

Answer ShowFamily(Cache cache, const Request& request) {
  BOOST_OUTCOME_CO_TRY(const auto kept, co_await cache->Open(request.context));
  co_return co_await FamilyJson(request.context, kept->catalogue, request.segments[0]);
}

// The entries stay text, so that the page can ask for the next ones before it parses these.
Answer NextRecords(EventStore& store, Feed& feed, std::int64_t after_seq) {
  BOOST_OUTCOME_CO_TRY(std::string entries, co_await feed.Read(store, after_seq));
  Json answer{{"last", feed.seq()}};
  answer["entries"] = std::move(entries);
  co_return answer;
}

// A feed is kept for the next page, and is out of the map while it is being read.
Answer ShowRecords(Cache cache, const Request& request) {
  const std::string& id = request.segments[0];
  BOOST_OUTCOME_CO_TRY(const std::int64_t after_seq, SeqIn(request.segments[1]));
  BOOST_OUTCOME_CO_TRY(const auto kept, co_await cache->Open(request.context));
  auto earlier = kept->feeds.extract(id);
  Feed feed = earlier && earlier.mapped().seq() <= after_seq ? std::move(earlier.mapped())
                                                             : Feed(id, request.context.own_prices);
  BOOST_OUTCOME_CO_TRY(Json answer, co_await NextRecords(request.store(), feed, after_seq));
  if (kept->feeds.size() >= kFeedsKeptMax) kept->feeds.clear();
  kept->feeds.insert_or_assign(id, std::move(feed));
  co_return answer;
}

Answer ShowModelRequest(const Request& request) {
  BOOST_OUTCOME_CO_TRY(const std::int64_t seq, SeqIn(request.segments[1]));
  BOOST_OUTCOME_CO_TRY(const RebuiltRequest rebuilt,
                       co_await RebuildRequest(request.store(), request.segments[0], seq));
  co_return ToJson(rebuilt);
}

Answer DiffJson(EventStore& store, std::string a, std::string b) {
  BOOST_OUTCOME_CO_TRY(const SessionDiff diff,
                       co_await DiffSessions(store, std::move(a), std::move(b)));
  co_return ToJson(diff);
}

Answer ShowDiff(const Request& request) {
  return DiffJson(request.store(), request.segments[0], request.segments[1]);
}

// A damaged session is written as far as it goes.
Task<Result<void>> AddRecordAnswers(PageFile& file, std::string id) {
  for (Feed feed(id, file.context.own_prices);;) {
    const std::int64_t after_seq = feed.seq();
    auto answer = co_await NextRecords(*file.context.store, feed, after_seq);
    if (!answer && after_seq == 0) co_return answer.error();
    if (!answer) PrintWarning(answer.error().message);
    file.answers[Concat("records/", id, "/", after_seq)] =
        answer ? std::move(answer).value() : Json{{"last", after_seq}, {"entries", ""}};
    if (feed.seq() == after_seq) co_return Ok();
  }
}

}  // namespace

Routes SessionRoutes() {
  const Cache cache = std::make_shared<SessionCache>();
  return {
      {"GET", "erasures", std::bind_front(ShowErasures, cache)},
      {"GET", "sessions", std::bind_front(ShowSessions, cache)},
      {"GET", "sessions/{session}", std::bind_front(ShowFamily, cache)},
      {"GET", "records/{session}/{after}", std::bind_front(ShowRecords, cache)},
      {"GET", "request/{session}/{seq}", ShowModelRequest},
      {"GET", "diff/{session}/{session}", ShowDiff},
  };
}

Task<Result<void>> AddSessionAnswers(PageFile& file) {
  Catalogue catalogue(file.context.own_prices);
  Json rows = Json::array();
  for (const std::string& id : file.ids) {
    BOOST_OUTCOME_CO_TRY(const Json family, co_await FamilyJson(file.context, catalogue, id));
    rows.push_back(family[0]);
    // The parent of a subagent that is written by itself is none of the reader's business.
    Json& held = file.answers["sessions/" + id] = Json::array();
    for (const Json& row : family) {
      if (file.ids.contains(StringMember(row, "session_id"))) held.push_back(row);
    }
    BOOST_OUTCOME_CO_TRY(co_await AddRecordAnswers(file, id));
  }
  file.answers["sessions"] = {{"version", 0}, {"uncounted", 0}, {"sessions", std::move(rows)}};
  if (!file.compared_id.empty()) {
    BOOST_OUTCOME_CO_TRY(file.answers[Concat("diff/", file.session_id, "/", file.compared_id)],
                         co_await DiffJson(*file.context.store, file.session_id, file.compared_id));
  }
  co_return Ok();
}

}  // namespace modrail::debugger
