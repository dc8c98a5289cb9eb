// The routes for sessions, their records and comparisons.

#include <absl/strings/numbers.h>

#include "debugger/feed.hpp"
#include "debugger/routes.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "views/listings.hpp"

namespace modrail::debugger {
namespace {

constexpr std::size_t kFeedsKeptMax = 8;

using Feeds = std::map<std::string, Feed>;

// All of them, or those in `only`.
Answer SessionsJson(const Context& context, std::set<std::string> only = {}) {
  BOOST_OUTCOME_CO_TRY(const auto entries, co_await context.ListSessions());
  Json all = Json::array();
  for (const SessionEntry& entry : entries) {
    if (!only.empty() && !only.contains(entry.id)) continue;
    SessionSummary summary = co_await SummarizeSession(*context.store, entry);
    summary.prompt = Abbreviate(summary.prompt, 300);
    all.push_back(SummaryToJson(summary));
  }
  co_return all;
}

Answer DiffJson(EventStore& store, std::string a, std::string b) {
  BOOST_OUTCOME_CO_TRY(const SessionDiff diff,
                       co_await DiffSessions(store, std::move(a), std::move(b)));
  co_return ToJson(diff);
}

Answer ShowSessions(const Request& request) { return SessionsJson(request.context); }

Answer ShowDiff(const Request& request) {
  return DiffJson(request.store(), request.segments[0], request.segments[1]);
}

// A feed is kept for the next page, and is out of the map while it is being read.
Answer ShowRecords(std::shared_ptr<Feeds> feeds, const Request& request) {
  const std::string& id = request.segments[0];
  std::int64_t after_seq = 0;
  if (!absl::SimpleAtoi(request.segments[1], &after_seq))
    co_return Error{ErrorCode::kNotFound, "there is no such page"};
  auto kept = feeds->extract(id);
  Feed feed = kept && kept.mapped().seq() <= after_seq ? std::move(kept.mapped()) : Feed(id);
  BOOST_OUTCOME_CO_TRY(Json entries, co_await feed.Read(request.store(), after_seq));
  if (feeds->size() >= kFeedsKeptMax) feeds->clear();
  feeds->insert_or_assign(id, std::move(feed));
  co_return entries;
}

// A damaged session is written as far as it goes.
Answer WholeFeed(EventStore& store, std::string id) {
  Json all = Json::array();
  for (Feed feed(std::move(id));;) {
    auto entries = co_await feed.Read(store, feed.seq());
    if (!entries && all.empty()) co_return entries;
    if (!entries) PrintWarning(entries.error().message);
    if (!entries || entries.value().empty()) co_return all;
    for (Json& entry : entries.value()) all.push_back(std::move(entry));
  }
}

}  // namespace

Routes SessionRoutes() {
  return {
      {"GET", "sessions", ShowSessions},
      {"GET", "records/{session}/{after}", std::bind_front(ShowRecords, std::make_shared<Feeds>())},
      {"GET", "diff/{session}/{session}", ShowDiff},
  };
}

Task<Result<void>> AddSessionAnswers(PageFile& file) {
  EventStore& store = *file.context.store;
  BOOST_OUTCOME_CO_TRY(file.answers["sessions"], co_await SessionsJson(file.context, file.ids));
  for (const std::string& id : file.ids) {
    BOOST_OUTCOME_CO_TRY(file.answers[Concat("records/", id, "/0")], co_await WholeFeed(store, id));
  }
  if (!file.compared_id.empty()) {
    BOOST_OUTCOME_CO_TRY(file.answers[Concat("diff/", file.session_id, "/", file.compared_id)],
                         co_await DiffJson(store, file.session_id, file.compared_id));
  }
  co_return Ok();
}

}  // namespace modrail::debugger
