#include "views/calls.hpp"

#include <deque>
#include <unordered_map>

#include "modrail/base/text.hpp"
#include "views/call_reader.hpp"

namespace modrail {
namespace {

constexpr std::int64_t kRecordsPerSkim = 20'000;

// Of the copies of a call, the one that knows best how it ended goes first, and then the one that
// is a session's own.
std::tuple<bool, bool, bool> RankOf(const CallSighting& sighting) {
  return {sighting.call.outcome != LoggedCall::Outcome::kUnknown, sighting.call.may_be_refused,
          !sighting.is_inherited};
}

// Whether the hook's sighting and the other, which have one id, are of one call.
bool AreOneCall(const CallSighting& hooked, const CallSighting& other) {
  const bool same_family = hooked.family == other.family;
  if (other.call.source == LoggedCall::Source::kRun)
    return same_family && hooked.call.input == other.call.input;
  return same_family || hooked.call.input == other.call.input;
}

// A hook knows which mod refused, and that a tool did run.
void LearnFromHook(LoggedCall& call, const LoggedCall& hooked) {
  using enum LoggedCall::Outcome;
  call.is_doubted = call.is_doubted || hooked.is_doubted;
  if (hooked.outcome != kRefused && (hooked.outcome == kUnknown || call.outcome != kUnknown))
    return;
  if (call.may_be_refused) call.is_doubted = hooked.is_doubted;
  call.outcome = hooked.outcome;
  call.may_be_refused = false;
  call.refused_by = hooked.refused_by;
  call.reason = hooked.reason;
}

// Keeps one sighting of each call. Give it the oldest session first.
class CallCollector {
 public:
  CallCollector(EventStore& store, const CallSearch& search) : store_(store), search_(search) {}

  // Of a session that `is_wanted` not, only what it tells of its subagents' calls is used.
  Task<> Read(const SessionEntry& session, bool is_wanted) {
    CallReader reader(session, search_);
    if (const Result<void> read = co_await SkimAll(session, reader.Query()); !read)
      problems_.push_back({read.error().code,
                           Concat("in the session \"", session.id, "\", ", read.error().message)});
    projects_[session.id] = reader.first_project;
    if (!reader.top_session_id.empty()) tops_.insert(reader.top_session_id);
    for (CallSighting& sighting : reader.sightings) {
      if (is_wanted) {
        Keep(std::move(sighting));
      } else if (sighting.call.source == LoggedCall::Source::kHook) {
        aside_.push_back(std::move(sighting));
      }
    }
  }

  // The hook of a subagent's call reports to the session at the top.
  Task<> ReadMissingTops() {
    for (const std::string& id : std::exchange(tops_, {})) {
      if (projects_.contains(id)) continue;
      const auto entries = co_await store_.List({id});
      if (entries && !entries.value().empty()) co_await Read(entries.value()[0], false);
    }
  }

  CallListing Finish() {
    const std::set<const CallSighting*> merged = MergeHooks();
    std::vector<std::pair<std::int64_t, std::size_t>> order;  // Each time and place.
    for (std::size_t place = 0; place < kept_.size(); ++place) {
      const CallSighting& each = kept_[place];
      if (each.call.source != LoggedCall::Source::kHook ||
          (!merged.contains(&each) && IsSought(each.call)))
        order.emplace_back(each.call.time_ms, place);
    }
    std::ranges::sort(order);
    CallListing listing{.problems = std::move(problems_)};
    listing.calls.reserve(order.size());
    for (const auto& [time_ms, place] : order) {
      CallSighting& each = kept_[place];
      // A subagent's transcript knows only the folder in which it began.
      if (each.call.source == LoggedCall::Source::kTranscript &&
          each.family != each.call.session_id && !projects_[each.family].empty())
        each.call.project = projects_[each.family];
      listing.calls.push_back(std::move(each.call));
    }
    return listing;
  }

 private:
  Task<Result<void>> SkimAll(const SessionEntry& session, SkimQuery query) {
    auto* skimmer = dynamic_cast<Skimmer*>(&store_);
    if (skimmer == nullptr)
      co_return Error{ErrorCode::kInvalidArgument, "this kind of store cannot be searched"};
    if (session.damage) co_return *session.damage;
    for (; query.after_seq < session.last_seq; query.after_seq = query.last_seq) {
      query.last_seq = std::min(query.after_seq + kRecordsPerSkim, session.last_seq);
      BOOST_OUTCOME_CO_TRY(co_await skimmer->Skim(session.id, query));
      records_done_ += query.last_seq - query.after_seq;
      if (search_.on_progress) search_.on_progress(records_done_);
    }
    co_return Ok();
  }

  // In `kept_`. Transcripts whose ids were made up may agree in those, and yet not in the input.
  std::size_t PlaceOf(const CallSighting& sighting) {
    const LoggedCall& call = sighting.call;
    const std::size_t place = index_.try_emplace(sighting.identity, kept_.size()).first->second;
    if (place == kept_.size() || call.source != LoggedCall::Source::kTranscript ||
        kept_[place].call.input == call.input)
      return place;
    return index_.try_emplace(sighting.identity + DumpJson(call.input), kept_.size()).first->second;
  }

  void Keep(CallSighting sighting) {
    LoggedCall& call = sighting.call;
    call.is_doubted = call.outcome == LoggedCall::Outcome::kRefused || call.may_be_refused;
    const std::size_t place = PlaceOf(sighting);
    if (place == kept_.size()) return kept_.push_back(std::move(sighting));
    CallSighting& kept = kept_[place];
    call.is_doubted = kept.call.is_doubted = call.is_doubted || kept.call.is_doubted;
    if (RankOf(sighting) > RankOf(kept)) kept = std::move(sighting);
  }

  // Gives the hooks' sightings that others now stand for.
  std::set<const CallSighting*> MergeHooks() {
    std::unordered_multimap<std::string_view, const CallSighting*> hooked;
    for (const auto* sightings : {&kept_, &aside_}) {
      for (const CallSighting& each : *sightings) {
        if (each.call.source == LoggedCall::Source::kHook)
          hooked.emplace(each.call.tool_use_id, &each);
      }
    }
    std::set<const CallSighting*> merged;
    for (CallSighting& each : kept_) {
      if (each.call.source == LoggedCall::Source::kHook) continue;
      for (auto [hook, end] = hooked.equal_range(each.call.tool_use_id); hook != end; ++hook) {
        if (!AreOneCall(*hook->second, each)) continue;
        LearnFromHook(each.call, hook->second->call);
        merged.insert(hook->second);
      }
    }
    return merged;
  }

  bool IsSought(const LoggedCall& call) const {
    return call.tool_use_id.starts_with(search_.id_prefix) &&
           (search_.text.empty() || FindInInput(call.input, search_.text) != nullptr);
  }

  EventStore& store_;
  const CallSearch& search_;
  std::deque<CallSighting> kept_;
  std::deque<CallSighting> aside_;
  std::unordered_map<std::string, std::size_t> index_;  // Into `kept_`, by identity.
  std::map<std::string, std::string> projects_;         // The first of each session that was read.
  std::set<std::string> tops_;
  std::vector<Error> problems_;
  std::int64_t records_done_ = 0;
};

}  // namespace

Task<CallListing> ListCalls(EventStore& store, std::vector<SessionEntry> sessions,
                            CallSearch search) {
  std::ranges::sort(sessions, {},
                    [](const SessionEntry& each) { return std::tie(each.updated_ms, each.id); });
  CallCollector collector(store, search);
  for (const SessionEntry& session : sessions) co_await collector.Read(session, true);
  co_await collector.ReadMissingTops();
  co_return collector.Finish();
}

}  // namespace modrail
