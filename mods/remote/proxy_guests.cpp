// A Proxy and subagents: the sessions that share its process, and those that the mod starts.

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/common/caches.hpp"
#include "mods/common/no_trace.hpp"
#include "mods/remote/proxy_visit.hpp"
#include "mods/remote/session_values.hpp"

namespace modrail::mods::remote {
namespace {

// Long enough for a script to note the id of the subagent that it has started.
constexpr std::chrono::milliseconds kAgentsEndDelay{50};

// Each mod has its own, since a transcript has one writer.
std::filesystem::path TranscriptFor(const ModFile& file, const SessionInfo& session) {
  // A replay writes none, and names the one that the run had.
  if (LeavesNoTrace(session) || session.log_name.empty())
    return ScratchCache(file.cache, session.id, file.name) += ".jsonl";
  return SessionCache(file.cache, session.log_name, session.id) /
         Concat("for-", file.name, ".jsonl");
}

// A script names an agent in several ways.
bool NamesAgent(const Json& asked, const std::string& id) {
  const Json& to = Member(asked, "to");
  return Member(asked, "agentId") == id || Member(asked, "parentAgentId") == id || to == id ||
         Member(to, "agentId") == id || StringMember(asked, "turnId").starts_with(id + ":");
}

// Where a call from a handler within a guest acts.
enum class Reach {
  kGuest,
  kTop,
  kBoth,
  kEither,  // It would do the same in both.
};

// To a script there is one session, whichever agent its handler runs for.
Reach ReachOf(const std::string& method, const Json& asked, const SessionInfo& guest) {
  static const RE2 of_the_session(
      R"(session\.(id|messages|model|usage|turns|append|send)|agent\.(list|spawn)|turn\.abort|)"
      R"(command\.(list|register)|clock\.(after|every)|model\.fork)");
  // At the top they would wait for the end of a turn that waits for this handler.
  static const RE2 between_turns(R"(command\.run|session\.compact)");
  static const RE2 lasting(R"((tool|agent)\.register|env\.set)");
  if (RE2::FullMatch(method, of_the_session))
    return NamesAgent(asked, guest.id) ? Reach::kGuest : Reach::kTop;
  if (method == "tool.call") {
    const std::optional<ToolStanding> tool = guest.roster->FindTool(StringMember(asked, "tool"));
    if (tool && tool->is_of_session) return Reach::kTop;
  }
  if (RE2::FullMatch(method, lasting)) return Reach::kBoth;
  return RE2::FullMatch(method, between_turns) || method == "agent.call" ? Reach::kGuest
                                                                         : Reach::kEither;
}

}  // namespace

// A backtest takes each session by itself.
bool Proxy::is_shared() const {
  return session_.edition >= 2 && !LeavesNoTrace(session_) && IsScript(file_) &&
         file_.path.extension() != ".py";
}

void Proxy::Admit(const SessionInfo& session) {
  (session.id == session_.id ? seat_ : guests_[session.id]) =
      std::make_shared<Seat>(TranscriptFor(file_, session), session);
}

// What a handler leaves running at a subagent's end would be cancelled with its session, so it is
// begun at the top. But paths mean something else there if the subagent has its own directory.
void Proxy::Introduce(Visit& visit, const JsonEvent& event) const {
  visit.top = visit.host->AtTheTop();
  visit.acts_at_the_top =
      (event.name == TurnComplete::kName || event.name == SubagentStop::kName) &&
      visit.host->cwd() == visit.top->cwd();
}

std::vector<Host> Proxy::HostsFor(const Visit& visit, const std::string& method,
                                  const Json& arguments) {
  if (!visit.top || visit.was_given_up) return {*visit.host};
  const Json asked = arguments.is_array() && !arguments.empty() ? arguments[0] : Json();
  switch (ReachOf(method, asked, visit.host->session())) {
    case Reach::kGuest:
      return {*visit.host};
    case Reach::kBoth:
      return {*visit.host, *visit.top};
    case Reach::kEither:
      return {visit.acts_at_the_top ? *visit.top : *visit.host};
    case Reach::kTop:
      break;
  }
  return {*visit.top};
}

// The handlers that have run for it keep their `$`, which is that of the top from here on.
void Proxy::SeeOff(const std::string& session_id) {
  const auto is_its_own = [&session_id](const auto& each) {
    return each.second->host && each.second->host->session().id == session_id;
  };
  const auto move_to_the_top = [&](const auto& each) {
    Visit& visit = *each.second;
    if (is_its_own(each) && visit.top && !visit.was_given_up)
      visit.host = std::exchange(visit.top, std::nullopt);
  };
  std::ranges::for_each(visits_, move_to_the_top);
  std::erase_if(visits_, is_its_own);
  std::erase_if(programs_, is_its_own);
  if (const auto guest = guests_.extract(session_id)) guest.mapped()->RemoveScratch();
}

void Proxy::Seat::RemoveScratch() const {
  if (std::error_code ignored; transcript.file().parent_path().filename() == "backtests")
    std::filesystem::remove(transcript.file(), ignored);
}

bool Proxy::IsOfGuest(const Host& host) const {
  return is_shared() && host.session().id != session_.id;
}

std::shared_ptr<Proxy::Seat> Proxy::SeatOf(const Host& host) const {
  const auto guest = guests_.find(host.session().id);
  return guest == guests_.end() ? seat_ : guest->second;
}

Host& Proxy::LastingHost(Host& host) {
  return IsOfGuest(host) && session_host_ ? *session_host_ : host;
}

// `spawned` is what agent.spawn gives.
void Proxy::FollowAgent(const SharedVisit& visit, Host host, const Json& spawned) {
  if (!spawned.contains("agentId")) return;
  // The subagent has ended, and its events went to a copy of the mod with variables of its own.
  if (!is_shared()) return AnnounceAgentsEnd(host, spawned);
  if (!visit->cancellation) return;
  std::erase_if(visit->watchers, [](const auto& job) { return job->done() && !job->abandoned(); });
  const auto job = Job::Start(executor_, WatchAgent(std::move(host), spawned, *visit->host),
                              [visit, keep = shared_from_this()] { visit->changed.NotifyAll(); });
  visit->watchers.push_back(job);
}

// While this lasts the handler's clock stands still, since it may be waiting for the subagent's
// turn.complete. If that came in an earlier process, or never, the mod is told of it here.
Task<> Proxy::WatchAgent(Host host, Json spawned, Host waiter) {
  const std::shared_ptr<void> pause = waiter.StopClock();
  const std::string id = spawned["agentId"];
  const Result<RunResult> ended = co_await host.AwaitAgent(id);
  if (!ended || ended_guests_.contains(id) || !session_host_) co_return;
  AnnounceAgentsEnd(*session_host_, ShowAgentsRun(Member(spawned, "model"), ended.value()));
}

void Proxy::AnnounceAgentsEnd(Host& host, const Json& ended) {
  const auto listens = [](const Selection& each) { return each.pattern() == TurnComplete::kName; };
  if (session_.edition < 2 || std::ranges::none_of(selections_, listens)) return;
  host.After(kAgentsEndDelay,
             std::bind_front(&Proxy::Announce, shared_from_this(), std::string(TurnComplete::kName),
                             ShowAgentsEnd(ended), Json{{"text", ended["text"]}}));
}

}  // namespace modrail::mods::remote
