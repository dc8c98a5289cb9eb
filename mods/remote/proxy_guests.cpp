// A Proxy and subagents: the sessions that share its process, and those that the mod starts.

#include "modrail/base/text.hpp"
#include "mods/common/caches.hpp"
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

}  // namespace

// A backtest takes each session by itself.
bool Proxy::is_shared() const {
  return session_.edition >= 2 && session_.mode != SessionMode::kBacktest && IsScript(file_) &&
         file_.path.extension() != ".py";
}

void Proxy::Admit(const SessionInfo& session) {
  (session.id == session_.id ? seat_ : guests_[session.id]) =
      std::make_shared<Seat>(TranscriptFor(file_, session), session);
}

void Proxy::SeeOff(const std::string& session_id) {
  const auto is_its_own = [&session_id](const auto& each) {
    return each.second->host && each.second->host->session().id == session_id;
  };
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
void Proxy::FollowAgent(const SharedVisit& visit, const Json& spawned) {
  if (!spawned.contains("agentId")) return;
  // The subagent has ended, and its events went to a copy of the mod with variables of its own.
  if (!is_shared()) return AnnounceAgentsEnd(*visit->host, spawned);
  if (!visit->cancellation) return;
  std::erase_if(visit->watchers, [](const auto& job) { return job->done() && !job->abandoned(); });
  const auto job = Job::Start(executor_, WatchAgent(*visit->host, spawned),
                              [visit, keep = shared_from_this()] { visit->changed.NotifyAll(); });
  visit->watchers.push_back(job);
}

// While this lasts the handler's clock stands still, since it may be waiting for the subagent's
// turn.complete. If that came in an earlier process, or never, the mod is told of it here.
Task<> Proxy::WatchAgent(Host host, Json spawned) {
  const std::string id = spawned["agentId"];
  const Result<RunResult> ended = co_await host.AwaitAgent(id);
  if (!ended || ended_guests_.contains(id) || !session_host_) co_return;
  AnnounceAgentsEnd(*session_host_, ShowAgentsRun(spawned["model"], ended.value()));
}

void Proxy::AnnounceAgentsEnd(Host& host, const Json& ended) {
  const auto listens = [](const Selection& each) { return each.pattern() == TurnComplete::kName; };
  if (session_.edition < 2 || std::ranges::none_of(selections_, listens)) return;
  host.After(kAgentsEndDelay,
             std::bind_front(&Proxy::Announce, shared_from_this(), std::string(TurnComplete::kName),
                             ShowAgentsEnd(ended), Json{{"text", ended["text"]}}));
}

}  // namespace modrail::mods::remote
