#include "mods/remote/proxy.hpp"

#include <absl/cleanup/cleanup.h>

#include <ranges>

#include <boost/asio/post.hpp>
#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/common/caches.hpp"
#include "mods/common/claude/unhonoured.hpp"
#include "mods/common/conversation_id.hpp"
#include "mods/common/session_modes.hpp"
#include "mods/remote/chunk_feed.hpp"
#include "mods/remote/methods.hpp"
#include "mods/remote/session_spawns.hpp"
#include "mods/remote/session_values.hpp"
#include "mods/remote/shown_trace.hpp"

namespace modrail::mods::remote {
namespace {

constexpr int kProtocolVersion = 1;
constexpr std::chrono::seconds kStartLimit{30};
constexpr std::chrono::seconds kPingLimit{1};
constexpr std::size_t kFinishedFramesMax = 64;
constexpr std::size_t kOpenRequestsMax = 1024;  // Of one frame.
// Long enough for a script to note the id of the subagent that it has started.
constexpr std::chrono::milliseconds kAgentsEndDelay{50};
constexpr int kRefusedCall = -32000;
constexpr int kNoSuchMethod = -32601;

Json ResponseOf(const Result<Json>& result) {
  if (result) return {{"result", result.value()}};
  return {{"error",
           {{"code", kRefusedCall},
            {"message", result.error().message},
            {"data", {{"code", ToJson(result.error().code)}}}}}};
}

void SendResponse(RpcPeer& connection, const Json& id, Json response) {
  if (id.is_null()) return;
  response["id"] = id;
  connection.Send(std::move(response));
}

// Each mod has its own, since a transcript has one writer.
std::filesystem::path TranscriptFor(const ModFile& file, const SessionInfo& session) {
  // A replay writes none, and names the one that the run had.
  if ((!session.is_recorded && session.mode != SessionMode::kReplay) || session.log_name.empty())
    return ScratchCache(file.cache, session.id, file.name) += ".jsonl";
  return SessionCache(file.cache, session.log_name, session.id) /
         Concat("for-", file.name, ".jsonl");
}

Result<OnFailure> OnFailureOf(const Json& registration) {
  const Json& word = Member(registration, "onFailure");
  if (word.is_null())
    return Member(registration, "failOpen") == true ? OnFailure::kAllow : OnFailure::kBlock;
  if (const auto course = FromJson<OnFailure>(word)) return course;
  return Error{ErrorCode::kMiswired,
               Concat(R"(onFailure must be "ask", "block" or "allow", not )", DumpJson(word))};
}

// The first edition told scripts of no other tiers than these two.
Tier TierOfOrigin(const Host& host) {
  return host.session().edition >= 2 || host.origin_tier() == Tier::kCore ? host.origin_tier()
                                                                          : Tier::kUser;
}

NextOptions OptionsOfNext(const Json& params) {
  NextOptions options;
  if (Member(params, "trace") == true) options.trace = std::make_shared<std::vector<TracedLink>>();
  if (!params.contains("to")) return options;
  const auto tier = FromJson<Tier>(params["to"]);
  if (!tier) throw std::invalid_argument("the tiers to jump to are user, append, builtin and core");
  options.to = tier.value();
  return options;
}

// A mod in JavaScript is written for one copy that sees all agents.
bool RetellsSpawns(const ModFile& file, const SessionInfo& session) {
  return session.edition >= 2 && session.mode != SessionMode::kBacktest && IsScript(file) &&
         file.path.extension() != ".py";
}

// These never wait for long, so they are answered in the order of their asking. A replay knows
// that order only for those that leave a record.
bool IsQuickCall(const Json& message) {
  static const RE2 quick(
      R"((fs|state|store)\.\w+|clock\.now|env\.get|random\.bytes|shell\.parse|process\.hookEnv|)"
      R"((tool|command)\.(list|register)|agent\.(list|limits|register)|settings\.read|)"
      R"(session\.(id|cwd|root|model|info|usage|turns|messages|surfaces?|version|authorize))");
  return StringMember(message, "method") == "call" &&
         RE2::FullMatch(StringMember(Member(message, "params"), "method"), quick);
}

Task<Result<Json>> AnsweredAfter(std::shared_ptr<Job> earlier, Task<Result<Json>> work) {
  Result<Json> answer = co_await std::move(work);
  if (!earlier->done()) co_await Job::Join({earlier});
  co_return answer;
}

bool AllDone(const std::vector<std::shared_ptr<Job>>& jobs) {
  return std::ranges::all_of(jobs, &Job::done);
}

}  // namespace

// One handler, catch or timer that is running in the process.
struct Proxy::Visit {
  Visit(const asio::any_io_executor& executor, std::optional<Host> its_host)
      : host(std::move(its_host)), changed(executor) {}

  bool abandoned() const {
    return std::ranges::any_of(calls, &Job::abandoned) ||
           std::ranges::any_of(nexts, &Job::abandoned);
  }

  void BequeathStory(const std::string& mod) {
    const std::optional<SpawnStory> whole = std::exchange(story, std::nullopt);
    if (!whole || passage->beneath().empty()) return;
    const std::string& id = StringMember(Member(passage->beneath().back(), "value"), "agent_id");
    if (!id.empty()) whole->Bequeath(host->session(), mod, id);
  }

  // Gives whether that has dealt with the request.
  bool HeedStory(std::size_t ordinal, const Json& request) {
    if (story) story->NoteRequest(ordinal, request);
    if (!retold || SpawnStory::IsServedAnew(request)) return false;
    const Error unknown{ErrorCode::kRefused, "it was not asked for when the agent was spawned"};
    if (auto known = retold->Retell(request, ResponseOf(unknown)))
      SendResponse(*connection, Member(request, "id"), std::move(*known));
    return true;
  }

  std::optional<Host> host;  // Empty if it is answered from memory.
  std::optional<Next<JsonEvent>> next;
  std::optional<Passage> passage;
  std::optional<Json> beneath;  // What `next` gives, if it is an announcement.
  Memory* memory = nullptr;
  std::optional<SpawnStory> story;   // That is being noted.
  std::optional<SpawnStory> retold;  // That its requests are answered from.
  std::map<Json, ChunkFeed> feeds;   // By the process's name for each.

  std::shared_ptr<RpcPeer> connection;
  std::int64_t frame = 0;
  std::optional<asio::cancellation_state> cancellation;  // Of its task, until it is dismissed.
  std::size_t requests = 0;
  std::vector<std::shared_ptr<Job>> calls;
  std::vector<std::shared_ptr<Job>> nexts;
  std::shared_ptr<Job> last_quick_call;
  std::exception_ptr thrown_by_next;
  std::optional<Json> response;
  Condition changed;
};

Proxy::Proxy(asio::any_io_executor executor, ModFile file, SessionInfo session, Json options)
    : executor_(std::move(executor)),
      file_(std::move(file)),
      session_(std::move(session)),
      options_(std::move(options)),
      transcript_(TranscriptFor(file_, session_), session_) {}

remote::Listen Proxy::ListenerOfProcess() {
  return [weak = weak_from_this()](RpcPeer&, Json message) {
    if (const auto self = weak.lock(); self && !self->closed_) self->Listen(std::move(message));
  };
}

Task<Result<Json>> Proxy::Initialize() {
  Json params{{"protocol", kProtocolVersion},
              {"name", file_.name},
              {"root", file_.root},
              {"file", file_.path},
              {"options", options_}};
  if (loan_) params["loan"] = loan_->terms;
  ++unanswered_;
  auto registration = co_await connection_->Ask("initialize", std::move(params), kStartLimit);
  --unanswered_;
  co_return registration;
}

// Gives the registration, or nothing if there is no process to borrow. Only a new one's failure is
// taken for the mod's.
Task<std::optional<Result<Json>>> Proxy::Borrow(Lender& lender) {
  for (const bool must_be_new : {false, true}) {
    loan_ = co_await lender.Lend(file_, session_, ListenerOfProcess(), must_be_new);
    if (!loan_) break;
    connection_ = loan_->connection;
    Result<Json> registration = co_await Initialize();
    if (registration || !loan_->has_served) co_return registration;
    LetGo(/*is_quiet=*/false);
  }
  co_return std::nullopt;
}

Task<Result<Json>> Proxy::StartOwn() {
  LetGo(/*is_quiet=*/false);
  BOOST_OUTCOME_CO_TRY(const Command command,
                       co_await RunBlocking([this] { return CommandFor(file_, session_); }));
  if (closed_) co_return Error{ErrorCode::kRefused, "the session is closed"};
  BOOST_OUTCOME_CO_TRY(connection_,
                       RpcPeer::Start(executor_, command, ModProtocol(ListenerOfProcess())));
  co_return co_await Initialize();
}

void Proxy::LetGo(bool is_quiet) {
  if (!loan_) {
    if (connection_) connection_->End("was let go with the session");
    return;
  }
  // What is left of this opening must not reach a process that serves the next.
  if (is_quiet) {
    connection_ = std::make_shared<RpcPeer>(executor_);
    connection_->End("was let go with the session");
  }
  std::exchange(loan_, std::nullopt)->give_back(is_quiet);
}

Task<Result<void>> Proxy::Start() {
  const std::shared_ptr<Lender> lender = registration_.is_null() ? TakeLender(session_) : nullptr;
  std::optional<Result<Json>> answer;
  if (lender && IsScript(file_)) answer = co_await Borrow(*lender);
  if (!answer) answer = co_await StartOwn();
  BOOST_OUTCOME_CO_TRY(Json registration, std::move(*answer));
  reads_transcript_ = !loan_ || Member(registration, "readsTranscript") != false;
  if (registration.is_object()) registration.erase("readsTranscript");
  if (!Member(registration, "handlers").is_array())
    co_return Error{ErrorCode::kMiswired, R"(it must answer initialize with {"handlers": [...]})"};
  if (!registration_.is_null())
    co_return registration == registration_
        ? Ok()
        : Error{ErrorCode::kMiswired, "it has other handlers than when the session was opened"};
  for (const Json& handler : registration["handlers"]) {
    BOOST_OUTCOME_CO_TRY(selections_.emplace_back(), Selection::Parse(handler, session_.root));
  }
  BOOST_OUTCOME_CO_TRY(on_failure_, OnFailureOf(registration));
  registration_ = std::move(registration);
  co_return Ok();
}

void Proxy::Close() {
  closed_ = true;
  LetGo(/*is_quiet=*/loan_ && !connection_->ended() && unanswered_ == 0 && menders_ == 0 &&
        !registration_.is_null());
  session_host_.reset();
  visits_.clear();
  programs_.clear();
  timers_.clear();
  if (std::error_code ignored; transcript_.file().parent_path().filename() == "backtests")
    std::filesystem::remove(transcript_.file(), ignored);
}

Task<Observed> Proxy::Open(Host& host, const SessionOpen& event, Next<SessionOpen> next) {
  session_host_ = host;
  const Observed answer = co_await next(event);
  const auto hears_spawns = [](const Selection& each) {
    return each.pattern() == AgentSpawn::kName;
  };
  if (!session_.agent || !RetellsSpawns(file_, session_) ||
      std::ranges::none_of(selections_, hears_spawns))
    co_return answer;
  std::vector<SpawnStory> stories = co_await SpawnStory::Inherit(host, file_.name);
  for (SpawnStory& story : stories) {
    co_await EnsureRunning();
    const auto visit = std::make_shared<Visit>(executor_, host);
    visit->retold = std::move(story);
    (void)co_await Conduct(visit, "handle", visit->retold->params());
  }
  co_return answer;
}

Surroundings Proxy::SurroundingsOf(const Host& host) const {
  return {file_.name,
          session_.id,
          session_.agent ? std::optional(session_.id) : std::nullopt,
          host.cwd(),
          host.model(),
          &file_.role_models,
          session_.edition >= 2 ? &host : nullptr};
}

Task<Json> Proxy::ClassicFields(Host& host) {
  Json fields{
      {"session_id", ConversationId(host, session_.agent ? session_.agent->root_id : session_.id)},
      {"transcript_path", transcript_.file()}};
  if (session_.agent)
    fields.update({{"agent_id", session_.id}, {"agent_type", session_.agent->type}});
  if (file_.classic_fields.is_object()) fields.update(file_.classic_fields);
  // The type there is that of the agent at the top.
  if (session_.agent && !file_.classic_fields.contains("agent_id"))
    fields["agent_type"] = session_.agent->type;
  if (const std::string mode = SessionModes::Of(session_);
      !mode.empty() && fields.contains("permission_mode"))
    fields["permission_mode"] = mode;
  transcript_is_behind_ =
      !file_.classic_fields.contains("transcript_path") && session_.performs_effects;
  if (reads_transcript_) co_await UpdateTranscript(host);
  co_return fields;
}

Task<> Proxy::UpdateTranscript(Host& host) {
  if (!transcript_is_behind_) co_return;
  (void)co_await transcript_.Update(host);
  transcript_is_behind_ = false;
}

Task<Json> Proxy::Handle(std::size_t index, Host& host, const JsonEvent& event,
                         Next<JsonEvent> next) {
  const auto visit = std::make_shared<Visit>(executor_, host);
  Passage& passage = visit->passage.emplace(event, SurroundingsOf(*visit->host));
  if (event.name.starts_with("classic.") && event.name != PreToolUse::kName)
    passage.AddToShown(co_await ClassicFields(host));
  if (event.name == SessionAppend::kName && session_.edition >= 2)
    passage.AddToShown(co_await OriginOfRow(host, event.fields));
  if (!selections_[index].Selects(host, event, passage.shown())) co_return co_await next(event);
  Json params{{"handler", index},
              {"event", event.name},
              {"e", passage.shown()},
              {"origin", {{"plugin", host.origin()}, {"tier", ToJson(TierOfOrigin(host))}}},
              {"budgetMs", session_.handler_budget.count()}};
  if (session_.edition < 2) params["isPlain"] = true;
  if (const auto& failure = next.failure())
    params["error"] = {{"kind", failure->timed_out ? "timeout" : "throw"},
                       {"message", failure->message}};
  co_await EnsureRunning();
  visit->next = next;
  if (event.name == SessionOpen::kName) visit->memory = &memories_.emplace_back(Memory{params});
  if (event.name == AgentSpawn::kName && RetellsSpawns(file_, session_))
    visit->story = SpawnStory::Begin(params);
  const Json answer = co_await Conduct(visit, "handle", std::move(params));
  visit->BequeathStory(file_.name);
  if (event.name.starts_with("classic.") && session_.edition >= 2)
    co_await HeedAnswer(host, answer);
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
    if (!watch_) {
      watch_.emplace();
      // A firing lasts until a change, or until a cancelled run takes it along.
      host.Every({}, std::bind_front(&Proxy::WatchFiles, shared_from_this()));
    }
    watch_->Set(paths, host.cwd());
  }
  co_await TellOfUnhonoured(host, "a hook", TakeUnhonoured(answer));
}

Task<> Proxy::WatchFiles(Host& host) {
  Json changes = co_await watch_->AwaitChanges(host);
  for (Json& e : changes) {
    e.update(co_await ClassicFields(host));
    e.update({{"hook_event_name", "FileChanged"}, {"cwd", host.cwd()}});
    co_await Announce("classic.FileChanged", std::move(e), Json::object(), host);
  }
}

// The subagent's own events went to a copy of the mod that has none of this one's variables.
void Proxy::AnnounceAgentsEnd(Host& host, const Json& spawned) {
  const auto listens = [](const Selection& each) { return each.pattern() == TurnComplete::kName; };
  if (session_.edition < 2 || !spawned.contains("agentId") ||
      std::ranges::none_of(selections_, listens))
    return;
  host.After(kAgentsEndDelay,
             std::bind_front(&Proxy::Announce, shared_from_this(), std::string(TurnComplete::kName),
                             ShowAgentsEnd(spawned), Json{{"text", spawned["text"]}}));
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

Task<> Proxy::EnsureRunning() {
  // A handler that has just been given up on gets its turn to have the process checked.
  const auto is_given_up = [](const auto& each) {
    const auto& cancellation = each.second->cancellation;
    return cancellation && cancellation->cancelled() != asio::cancellation_type::none;
  };
  while (std::ranges::any_of(visits_, is_given_up))
    co_await asio::post(executor_, asio::use_awaitable);
  if (menders_ == 0 && !connection_->ended()) co_return;
  ++menders_;
  const absl::Cleanup leave = [this] { --menders_; };
  const Mutex::Guard guard = co_await mending_.Lock();
  if (!connection_->ended()) co_return;
  try {
    co_await Restart();
  } catch (...) {
    connection_->End("could not be started again");
    end_was_reported_ = true;
    throw;
  }
}

Task<> Proxy::Restart() {
  if (!std::exchange(end_was_reported_, false) && session_host_ && session_.is_recorded)
    session_host_->ReportFailure(kOutsideAnyEvent, "its process " + *connection_->ended(),
                                 /*refused=*/false);
  std::erase_if(timers_, [](const auto& timer) {
    if (!timer.second.of_the_opening) timer.second.cancel();
    return !timer.second.of_the_opening;
  });
  (co_await Start()).value();
  for (Memory& memory : memories_) {
    const auto visit = std::make_shared<Visit>(executor_, std::nullopt);
    visit->memory = &memory;
    (void)co_await Conduct(visit, "handle", memory.params);
  }
}

// One that spins is ended, so that the next event gets a new one.
void Proxy::CheckItListens() {
  ++menders_;
  const auto check = [](std::shared_ptr<Proxy> self,
                        std::shared_ptr<RpcPeer> connection) -> Task<> {
    const absl::Cleanup leave = [&] { --self->menders_; };
    const Mutex::Guard guard = co_await self->mending_.Lock();
    if (!co_await connection->Ask("ping", Json::object(), kPingLimit) &&
        connection == self->connection_)
      self->end_was_reported_ = true;
  };
  Job::Start(executor_, check(shared_from_this(), connection_));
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
    for (const auto& job : std::vector(visit->calls)) job->Cancel();
    visit->connection->Send(
        {{"method", "cancel"}, {"params", {{"frame", visit->frame}, {"suspended", false}}}});
    Dismiss(visit);
    if (!visit->response && !closed_) CheckItListens();
    throw;
  }
  Dismiss(visit);
  if (visit->abandoned()) {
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
  throw std::runtime_error(StringMember(response["error"], "message"));
}

// Returns once the process has answered, or once the run is to be suspended and it can do no more.
Task<> Proxy::AwaitEnd(Visit& visit) {
  while (true) {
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
  visit->next.reset();
  visit->cancellation.reset();
  // The `$` of session.start often serves a loop that lasts as long as the session.
  if (std::exchange(visit->memory, nullptr) != nullptr || closed_) return;
  finished_.push_back(visit->frame);
  if (finished_.size() <= kFinishedFramesMax) return;
  const std::int64_t oldest = finished_.front();
  finished_.pop_front();
  const auto is_read_there = [oldest](const auto& each) { return each.second->frame == oldest; };
  if (std::ranges::none_of(programs_, is_read_there)) visits_.erase(oldest);
}

// The process prints it, since a record would take a place among the handler's calls.
void Proxy::Warn(const std::string& text) {
  if (closed_ || !IsScript(file_) || !warnings_.insert(text).second) return;
  connection_->Send(
      {{"method", "warn"}, {"params", {{"text", Concat("warning: ", file_.name, ": ", text)}}}});
}

// Gives the response to a message that needs no frame, or no waiting.
std::optional<Json> Proxy::AnswerAtOnce(const Json& message) {
  const std::string& method = StringMember(message, "method");
  const Json& params = Member(message, "params");
  if (method == "yield") {
    const Json& frame = Member(params, "frame");
    const auto found = frame.is_number_integer() ? visits_.find(frame) : visits_.end();
    const auto piece = PieceOf(Member(params, "chunk"));
    if (piece && found != visits_.end() && found->second->next) found->second->host->Relay(*piece);
    return ResponseOf(Json());
  }
  if (method != "next" && method != "call" && method != "read")
    return Json{
        {"error",
         {{"code", kNoSuchMethod}, {"message", "the methods are next, call, read and yield"}}}};
  const auto value = ValueWithoutScreen(StringMember(params, "method"));
  if (!value) return std::nullopt;
  return ResponseOf(session_.edition < 2 ? Json::object() : *value);
}

void Proxy::Listen(Json message) {
  const Json id = Member(message, "id");
  if (auto response = AnswerAtOnce(message))
    return SendResponse(*connection_, id, std::move(*response));
  const bool is_next = message["method"] == "next";
  const Json& frame = Member(message["params"], "frame");
  const auto found = frame.is_number_integer() ? visits_.find(frame) : visits_.end();
  if (found == visits_.end())
    return SendResponse(
        *connection_, id,
        ResponseOf(
            Error{ErrorCode::kRefused, "its handler ended long ago; use a timer for later work"}));
  const SharedVisit visit = found->second;
  const std::size_t ordinal = visit->requests++;
  if (visit->HeedStory(ordinal, message)) return;
  if (!visit->host) {
    const bool known = visit->memory != nullptr && ordinal < visit->memory->responses.size() &&
                       !visit->memory->responses[ordinal].is_null();
    return SendResponse(
        *connection_, id,
        known ? visit->memory->responses[ordinal]
              : ResponseOf(Error{ErrorCode::kRefused,
                                 "it was not asked for when the session was opened"}));
  }
  auto& jobs = is_next ? visit->nexts : visit->calls;
  std::erase_if(jobs, [](const auto& job) { return job->done() && !job->abandoned(); });
  if (jobs.size() >= kOpenRequestsMax)
    return SendResponse(
        *connection_, id,
        ResponseOf(Error{ErrorCode::kTooLarge,
                         Concat("a handler may wait for ", kOpenRequestsMax, " calls at most")}));
  const bool is_quick = session_.edition >= 2 && IsQuickCall(message);
  Task<Result<Json>> work = Serve(visit, std::move(message));
  if (is_quick && visit->last_quick_call && !visit->last_quick_call->done())
    work = AnsweredAfter(visit->last_quick_call, std::move(work));
  const auto job = Job::Start(executor_, Respond(visit, id, ordinal, std::move(work)),
                              [visit] { visit->changed.NotifyAll(); });
  jobs.push_back(job);
  if (is_quick) visit->last_quick_call = job;
}

Task<> Proxy::Respond(SharedVisit visit, Json id, std::size_t ordinal, Task<Result<Json>> work) {
  Json response;
  try {
    response = ResponseOf(co_await std::move(work));
  } catch (...) {
    const std::exception_ptr exception = std::current_exception();
    response = ResponseOf(
        Error{IsCancellation(exception) ? ErrorCode::kCancelled : ErrorCode::kInvalidArgument,
              InPlainWords(ExceptionMessage(exception))});
  }
  if (visit->story) visit->story->NoteResponse(ordinal, response);
  if (Memory* memory = visit->memory) {
    memory->responses.resize(std::max(memory->responses.size(), ordinal + 1));
    memory->responses[ordinal] = response;
  }
  SendResponse(*visit->connection, id, std::move(response));
}

Task<Result<Json>> Proxy::Serve(SharedVisit visit, Json message) {
  Json& params = message["params"];
  if (message["method"] == "call") return ServeCall(std::move(visit), std::move(params));
  return (message["method"] == "next" ? ServeNext : ServeRead)(std::move(visit), std::move(params));
}

Task<Result<Json>> Proxy::ServeCall(SharedVisit visit, Json params) {
  const std::string method = StringMember(params, "method");
  if (method == "clock.after" || method == "clock.every")
    co_return SetTimer(*visit, method == "clock.every", params["args"]);
  if (method == "clock.cancel") {
    if (const auto timer = timers_.extract(params["args"].at(0))) timer.mapped().cancel();
    co_return Json();
  }
  if (method.starts_with("fs.") || method == "process.run" || method == "process.spawn")
    co_await UpdateTranscript(*visit->host);
  const Json arguments = method.starts_with("process.") ? params["args"] : Json();
  Surroundings surroundings = SurroundingsOf(*visit->host);
  surroundings.warn = std::bind_front(&Proxy::Warn, shared_from_this());
  BOOST_OUTCOME_CO_TRY(Json value, co_await CallMethod(*visit->host, std::move(surroundings),
                                                       method, std::move(params["args"])));
  NoteProgram(visit, method, arguments, value);
  if (method == "agent.spawn") AnnounceAgentsEnd(*visit->host, value);
  if (method == "process.hookEnv") {
    for (const char* name : {"CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA"}) {
      if (file_.environment.contains(name)) value[name] = file_.environment.at(name);
    }
  }
  if (method == "session.info")
    value["transcriptPath"] = (co_await ClassicFields(*visit->host))["transcript_path"];
  co_return value;
}

void Proxy::NoteProgram(const SharedVisit& visit, const std::string& method, const Json& arguments,
                        const Json& value) {
  if (method == "process.spawn" && !closed_) programs_[value] = visit;
  if (method != "process.stop" && (method != "process.read" || !value.contains("result"))) return;
  const auto ended = programs_.extract(arguments.at(0));
  // Its handler may go on with what it has read, as one that has just ended may.
  if (ended && !ended.mapped()->cancellation) {
    std::erase(finished_, ended.mapped()->frame);
    finished_.push_back(ended.mapped()->frame);
  }
}

Task<Result<Json>> Proxy::ServeNext(SharedVisit visit, Json params) {
  if (visit->beneath)
    co_return params.contains("trace") ? Json{{"answer", *visit->beneath}, {"trace", Json::array()}}
                                       : *visit->beneath;
  if (!visit->next) co_return Error{ErrorCode::kRefused, "called next after the handler had ended"};
  Passage& passage = *visit->passage;
  try {
    const JsonEvent event = params.contains("e") ? passage.Onward(params["e"]) : passage.event();
    NextOptions options = OptionsOfNext(params);
    ChunkFeed* feed = nullptr;
    if (params.contains("stream") && event.name == TurnStep::kName) {
      options.outlet = visit->host->OpenStream();
      feed = &visit->feeds.try_emplace(params["stream"], options.outlet).first->second;
    }
    if (!options.to && !options.trace && !options.outlet)
      co_return passage.ShowAnswer(co_await (*visit->next)(event));
    Task<> pinning = options.trace ? PinTimes(*visit->host, options.trace) : Task<>();
    Json answer = passage.ShowAnswer(co_await (*visit->next)(event, options));
    if (feed != nullptr) feed->End(answer);
    if (!options.trace) co_return answer;
    co_await std::move(pinning);
    co_return Json{{"answer", std::move(answer)}, {"trace", ShowTrace(passage, *options.trace)}};
  } catch (const Json::exception& error) {
    throw std::invalid_argument(Concat("gave next an event of the wrong shape: ", error.what()));
  } catch (...) {
    visit->thrown_by_next = std::current_exception();
    throw;
  }
}

Task<Result<Json>> Proxy::ServeRead(SharedVisit visit, Json params) {
  const auto found = visit->feeds.find(params["stream"]);
  if (found == visit->feeds.end()) co_return Json::array();
  ChunkFeed& feed = found->second;
  if (Member(params, "rest") == true) co_return feed.Rest();
  BOOST_OUTCOME_CO_TRY(const auto pieces, co_await visit->host->ReadStream(feed.outlet()));
  co_return feed.Take(pieces);
}

Result<Json> Proxy::SetTimer(Visit& visit, bool repeats, const Json& arguments) {
  const std::chrono::milliseconds delay(WholeMilliseconds(arguments.at(0)));
  const auto fire = std::bind_front(&Proxy::Fire, shared_from_this(), arguments.at(1), repeats);
  timers_[arguments[1]] = {
      repeats ? visit.host->Every(delay, fire) : visit.host->After(delay, fire),
      visit.memory != nullptr};
  return Json();
}

Task<> Proxy::Fire(Json timer, bool repeats, Host& host) {
  co_await EnsureRunning();
  if (!timers_.contains(timer)) co_return;
  if (!repeats) timers_.erase(timer);
  (void)co_await Conduct(std::make_shared<Visit>(executor_, host), "fire", {{"timer", timer}});
}

}  // namespace modrail::mods::remote
