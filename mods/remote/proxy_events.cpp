// How a Proxy puts an event to its process, and waits for the answer.

#include <absl/cleanup/cleanup.h>

#include <ranges>

#include "modrail/base/text.hpp"
#include "mods/common/claude/unhonoured.hpp"
#include "mods/common/conversation_id.hpp"
#include "mods/common/file_watch.hpp"
#include "mods/common/put_off_questions.hpp"
#include "mods/common/session_modes.hpp"
#include "mods/remote/methods.hpp"
#include "mods/remote/proxy_visit.hpp"
#include "mods/remote/session_values.hpp"
#include "mods/remote/transcript_rows.hpp"

namespace modrail::mods::remote {
namespace {

constexpr std::size_t kFinishedFramesMax = 64;

// The first edition told scripts of no other tiers than these two.
Tier TierOfOrigin(const Host& host) {
  return host.session().edition >= 2 || host.origin_tier() == Tier::kCore ? host.origin_tier()
                                                                          : Tier::kUser;
}

// In Claude Code these events are the engine's, and mods tell the model's subagents by that.
Json OriginOfEvent(const Host& host, std::string_view event) {
  const bool is_engines_work = event == AgentSpawn::kName || event == AgentOffer::kName ||
                               event == SkillPrompt::kName || event == AttributionText::kName;
  if (is_engines_work && TierOfOrigin(host) == Tier::kBuiltin)
    return {{"plugin", "engine"}, {"tier", "core"}};
  return {{"plugin", host.origin()}, {"tier", ToJson(TierOfOrigin(host))}};
}

// Only its own event takes that member.
Json WithoutDisplay(const JsonEvent& event, Json answer) {
  if (event.name == MessageDisplay::kName && answer.is_object()) answer.erase("displayContent");
  return answer;
}

bool AllDone(const std::vector<std::shared_ptr<Job>>& jobs) {
  return std::ranges::all_of(jobs, &Job::done);
}

}  // namespace

Proxy::Proxy(asio::any_io_executor executor, ModFile file, SessionInfo session, Json options)
    : executor_(std::move(executor)),
      file_(std::move(file)),
      session_(std::move(session)),
      options_(std::move(options)) {
  Admit(session_);
}

Task<Observed> Proxy::Open(Host& host, const SessionOpen& event, Next<SessionOpen> next) {
  if (!IsOfGuest(host)) session_host_ = host;
  co_return co_await next(event);
}

Surroundings Proxy::SurroundingsOf(const Host& host) const {
  const SessionInfo& session = IsOfGuest(host) ? host.session() : session_;
  return {.mod = file_.name,
          .session_id = session.id,
          .agent_id = session.agent ? std::optional(session.id) : std::nullopt,
          .cwd = host.cwd(),
          .model = host.model(),
          .role_models = &file_.role_models,
          .host = session.edition >= 2 ? &host : nullptr,
          .sees_subagents = is_shared()};
}

Task<Json> Proxy::ClassicFields(Host& host) {
  const SessionInfo& session = IsOfGuest(host) ? host.session() : session_;
  const std::shared_ptr<Seat> seat = SeatOf(host);
  Json fields{
      {"session_id", ConversationId(host, session.agent ? session.agent->root_id : session.id)},
      {"transcript_path", seat->transcript.file()}};
  if (session.agent) fields.update({{"agent_id", session.id}, {"agent_type", session.agent->type}});
  if (file_.classic_fields.is_object()) fields.update(file_.classic_fields);
  // The type there is that of the agent at the top.
  if (session.agent && !file_.classic_fields.contains("agent_id"))
    fields["agent_type"] = session.agent->type;
  if (const std::string mode = SessionModes::Of(session);
      !mode.empty() && fields.contains("permission_mode"))
    fields["permission_mode"] = mode;
  seat->is_behind = !file_.classic_fields.contains("transcript_path") && session.performs_effects;
  if (reads_transcript_) co_await UpdateTranscript(host);
  co_return fields;
}

Task<> Proxy::UpdateTranscript(Host& host) {
  const std::shared_ptr<Seat> seat = SeatOf(host);
  if (!seat->is_behind) co_return;
  (void)co_await seat->transcript.Update(host);
  seat->is_behind = false;
}

// The mod has begun and will end with the session at the top, so it is not told of a guest's.
// Its sections are written for the agent there, and tell it such things as to delegate all work.
bool Proxy::Hears(const Host& host, const JsonEvent& event, const Selection& selection) {
  if (later_work_->HasSubmitted(event, file_.name)) return false;
  if (event.name == PermissionRequest::kName && is_shared() &&
      PutOffQuestions::StageOf(host, StringMember(event.fields, "tool_use_id")) ==
          PutOffQuestions::Stage::kPerson)
    return false;
  if (!IsOfGuest(host)) return !WaitsForTurnsEnd(event, selection);
  if (event.name == TurnComplete::kName) ended_guests_.insert(host.session().id);
  if (event.name == PromptCompose::kName || event.name == PromptSectionText::kName ||
      event.name == SessionMeasure::kName)
    return selection.names_agent();
  return event.name != EngineCreate::kName && event.name != SessionOpen::kName &&
         event.name != SessionClose::kName;
}

Task<Json> Proxy::Handle(std::size_t index, Host& host, const JsonEvent& event,
                         Next<JsonEvent> next) {
  if (!Hears(host, event, selections_[index])) co_return co_await next(event);
  const auto visit = std::make_shared<Visit>(executor_, host);
  if (IsOfGuest(host)) Introduce(*visit, event);
  Surroundings surroundings = SurroundingsOf(*visit->host);
  surroundings.warn = [this](const std::string& text) { Warn(text); };
  Passage& passage = visit->passage.emplace(event, std::move(surroundings));
  if (event.name.starts_with("classic.") && event.name != PreToolUse::kName)
    passage.AddToShown(co_await ClassicFields(host));
  if (event.name == SubagentStop::kName && IsOfGuest(host))
    passage.AddToShown(Json{{"agent_transcript_path", SeatOf(host)->transcript.file()}});
  if (event.name == SessionAppend::kName && session_.edition >= 2)
    passage.AddToShown(co_await OriginOfRow(host, event.fields));
  if (event.name == SessionCompact::kName && session_.edition >= 2) {
    Json rows = Member(passage.shown(), "messages");
    co_await AddResultsOfCalls(host, rows);
    passage.AddToShown(Json{{"messages", std::move(rows)}});
  }
  if (!passage.IsForMod() || !selections_[index].Selects(host, event, passage.shown()))
    co_return co_await next(event);
  Json params{{"handler", index},
              {"event", passage.name()},
              {"e", passage.shown()},
              {"origin", OriginOfEvent(host, event.name)},
              {"budgetMs", session_.handler_budget.count()}};
  if (session_.edition < 2) params["isPlain"] = true;
  if (const auto& failure = next.failure())
    params["error"] = {{"kind", failure->timed_out ? "timeout" : "throw"},
                       {"message", failure->message}};
  co_await EnsureRunning();
  visit->next = next;
  if (event.name == SessionOpen::kName || event.name == EngineCreate::kName)
    visit->memory = &memories_.emplace_back(Memory{params});
  const Json answer = co_await Conduct(visit, "handle", std::move(params));
  if (event.name.starts_with("classic.") && session_.edition >= 2)
    co_await HeedAnswer(host, WithoutDisplay(event, answer));
  // A catch that gives nothing lets the event go on, but never a secret through.
  if (answer.is_null() && next.failure() && passage.beneath().empty() &&
      event.name != ToolOutput::kName)
    co_return co_await next(event);
  // A host that is lent leaves it to the engine to finish `return next(e)`.
  if (const Json& onward = Member(answer, "$next"); loan_ && onward.is_object())
    co_return co_await next(onward.contains("e") ? passage.Onward(onward["e"]) : event);
  co_return TakeAnswer(*visit, answer);
}

Json Proxy::TakeAnswer(Visit& visit, Json answer) const {
  try {
    for (const auto& [name, feed] : std::views::reverse(visit.feeds))
      answer = feed.Settle(std::move(answer));
    return visit.passage->TakeAnswer(answer);
  } catch (const std::exception& error) {
    if (session_.edition < 2) throw;
    throw std::invalid_argument(InPlainWords(error.what()));
  }
}

Task<> Proxy::HeedAnswer(Host& host, Json answer) {
  if (const Json paths = answer.is_object() ? Extract(answer, "watchPaths") : Json();
      !paths.is_null()) {
    const Result<void> watched = WatchFiles(LastingHost(host), file_.name, paths);
    if (!watched) throw std::invalid_argument(watched.error().message);
  }
  co_await TellOfUnhonoured(host, "a hook", TakeUnhonoured(answer));
}

Task<> Proxy::Announce(std::string event, Json e, Json beneath, Host& host) {
  for (std::size_t index = 0; index < selections_.size(); ++index) {
    if (Member(registration_["handlers"][index], "event") != event ||
        !selections_[index].Selects(host, {event, e}, e))
      continue;
    co_await EnsureRunning();
    const auto visit = std::make_shared<Visit>(executor_, host);
    visit->beneath = std::make_optional<Json>(beneath);
    const Json params{{"handler", index},
                      {"event", event},
                      {"e", e},
                      {"origin", {{"plugin", "engine"}, {"tier", "core"}}},
                      {"budgetMs", session_.handler_budget.count()}};
    co_await HeedAnswer(host, co_await Conduct(visit, "handle", params));
  }
}

Task<Json> Proxy::Conduct(SharedVisit visit, const char* method, Json params) {
  visit->cancellation = co_await asio::this_coro::cancellation_state;
  visit->connection = connection_;
  params["frame"] = visit->frame = ++frames_;
  visits_[visit->frame] = visit;
  ++unanswered_;
  const std::int64_t id = connection_->Request(
      {{"method", method}, {"params", std::move(params)}}, [&own = *visit](Result<Json> response) {
        own.response.emplace(response ? std::move(response).value() : Json());
        own.changed.NotifyAll();
      });
  const absl::Cleanup forget = [&] { visit->connection->Forget(id); };
  try {
    co_await AwaitEnd(*visit);
  } catch (...) {
    visit->was_given_up = true;
    given_up_.insert(visit->frame);
    for (const auto& job : std::vector(visit->calls)) job->Cancel();
    visit->connection->Send(
        {{"method", "cancel"}, {"params", {{"frame", visit->frame}, {"suspended", false}}}});
    Dismiss(visit);
    if (!visit->response && !closed_) CheckItListens();
    throw;
  }
  Dismiss(visit);
  if (visit->abandoned()) {
    visit->was_given_up = true;
    given_up_.insert(visit->frame);
    visit->connection->Send(
        {{"method", "cancel"}, {"params", {{"frame", visit->frame}, {"suspended", true}}}});
    co_await Abandon();
  }
  --unanswered_;
  Json& response = *visit->response;
  if (response.is_null()) {
    end_was_reported_ = true;
    throw std::runtime_error("its process " + *visit->connection->ended());
  }
  if (!response.contains("error")) co_return std::move(response["result"]);
  if (visit->thrown_by_next) std::rethrow_exception(visit->thrown_by_next);
  if (visit->last_request_was_cancelled && session_.edition >= 2) ThrowCancelled();
  throw std::runtime_error(StringMember(response["error"], "message"));
}

// Returns once the process has answered, or once the run is to be suspended and it can do no more.
Task<> Proxy::AwaitEnd(Visit& visit) {
  while (true) {
    if (visit.is_halted()) {
      for (const auto& job : std::exchange(visit.waits, {})) job->Cancel();
    }
    const bool idle = AllDone(visit.calls) && AllDone(visit.nexts);
    if (visit.abandoned() && idle) {
      const std::size_t requests = visit.requests;
      if (!visit.response)
        (void)co_await visit.connection->Ask("ping", Json::object(), kStartLimit);
      if (visit.requests == requests) co_return;
      continue;
    }
    // After a failure, what is running beneath finishes, so that its answer can stand.
    if (visit.response && !visit.abandoned() &&
        (visit.response->contains("result") || AllDone(visit.nexts)))
      co_return;
    co_await visit.changed.Wait();
  }
}

void Proxy::Dismiss(const SharedVisit& visit) {
  for (const auto& job : std::vector(visit->nexts)) job->Cancel();
  for (const auto& job : std::vector(visit->watchers)) job->Cancel();
  visit->next.reset();
  visit->cancellation.reset();
  // The `$` of session.start often serves a loop that lasts as long as the session.
  if (std::exchange(visit->memory, nullptr) != nullptr || closed_) return;
  finished_.push_back(visit->frame);
  if (finished_.size() <= kFinishedFramesMax) return;
  const std::int64_t oldest = finished_.front();
  finished_.pop_front();
  // It may be in a loop that nobody awaits.
  if (const auto found = visits_.find(oldest);
      found != visits_.end() && !AllDone(found->second->calls))
    return finished_.push_back(oldest);
  const auto is_read_there = [oldest](const auto& each) { return each.second->frame == oldest; };
  if (std::ranges::none_of(programs_, is_read_there)) visits_.erase(oldest);
}

}  // namespace modrail::mods::remote
