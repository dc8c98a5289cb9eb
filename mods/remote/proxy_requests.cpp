// What the process asks of its Proxy: `next`, the host's calls, chunks and timers.

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/common/script_notes.hpp"
#include "mods/remote/methods.hpp"
#include "mods/remote/proxy_visit.hpp"
#include "mods/remote/shown_trace.hpp"
#include "mods/remote/transcript_rows.hpp"

namespace modrail::mods::remote {
namespace {

constexpr std::size_t kOpenRequestsMax = 1024;  // Of one frame.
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

NextOptions OptionsOfNext(const Json& params) {
  NextOptions options;
  if (Member(params, "trace") == true) options.trace = std::make_shared<std::vector<TracedLink>>();
  if (!params.contains("to")) return options;
  const auto tier = FromJson<Tier>(params["to"]);
  if (!tier) throw std::invalid_argument("the tiers to jump to are user, append, builtin and core");
  options.to = tier.value();
  return options;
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

// In a call's path, or in the words of its program.
bool NamesFile(const Json& arguments, const std::filesystem::path& file) {
  return arguments.is_array() && !arguments.empty() &&
         DumpJson(arguments[0]).find(file.native()) != std::string::npos;
}

bool OnlyWaits(const Json& message) {
  const std::string& method = StringMember(Member(message, "params"), "method");
  return method == "clock.sleep" || method == "process.read";
}

Task<Result<Json>> AnsweredAfter(std::shared_ptr<Job> earlier, Task<Result<Json>> work) {
  Result<Json> answer = co_await std::move(work);
  if (!earlier->done()) co_await Job::Join({earlier});
  co_return answer;
}

// See ScriptNotes::calling_within_start. It holds while the result lives.
std::shared_ptr<void> NoteCallWithinStart(const SessionInfo& session, const std::string& mod) {
  const auto notes = session.Shared<ScriptNotes>();
  const auto entry = notes->calling_within_start.insert(mod);
  return {nullptr, [notes, entry](void*) { notes->calling_within_start.erase(entry); }};
}

}  // namespace

// The process prints it, since a record would take a place among the handler's calls.
void Proxy::Warn(const std::string& text) {
  if (closed_ || !IsScript(file_) || !warnings_.insert(text).second) return;
  connection_->Send(
      {{"method", "warn"}, {"params", {{"text", Concat("warning: ", file_.name, ": ", text)}}}});
}

bool Proxy::IsHeardByHook(const std::string& method) const {
  return session_.edition >= 2 && IsCallOnScreen(method) &&
         session_.Shared<ScriptNotes>()->IsHooked(method);
}

bool Proxy::HasFrame(const Json& frame) const {
  return frame.is_number_integer() && visits_.contains(frame);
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
  const std::string& called = StringMember(params, "method");
  if (called == kCopyMethod && session_.edition >= 2) return std::nullopt;
  const auto value = ValueWithoutScreen(called);
  if (!value || (IsHeardByHook(called) && HasFrame(Member(params, "frame")))) return std::nullopt;
  return ResponseOf(session_.edition < 2 ? Json::object() : *value);
}

// A `$` whose frame is forgotten acts for the session, unless its handler was given up on.
Proxy::SharedVisit Proxy::VisitFor(const Json& message) {
  constexpr std::int64_t kOfNoHandler = 0;
  const Json& frame = Member(Member(message, "params"), "frame");
  if (!frame.is_number_integer()) return nullptr;
  if (const auto found = visits_.find(frame); found != visits_.end()) return found->second;
  if (session_.edition < 2 || !session_host_ || message["method"] != "call" || frame < 1 ||
      frame > frames_ || given_up_.contains(frame))
    return nullptr;
  SharedVisit& lasting = visits_[kOfNoHandler];
  if (!lasting || lasting->connection != connection_) {
    lasting = std::make_shared<Visit>(executor_, session_host_);
    lasting->connection = connection_;
    BeginLaterWork(*lasting);
  }
  return lasting;
}

void Proxy::Listen(Json message) {
  const Json id = Member(message, "id");
  if (auto response = AnswerAtOnce(message))
    return SendResponse(*connection_, id, std::move(*response));
  const bool is_next = message["method"] == "next";
  const SharedVisit visit = VisitFor(message);
  if (!visit)
    return SendResponse(
        *connection_, id,
        ResponseOf(
            Error{ErrorCode::kRefused, "its handler ended long ago; use a timer for later work"}));
  if (visit->is_halted()) return;
  // Work that its handler has left running is not over yet.
  if (std::erase(finished_, visit->frame) != 0) finished_.push_back(visit->frame);
  const std::size_t ordinal = visit->requests++;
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
  const bool only_waits = OnlyWaits(message);
  Task<Result<Json>> work = Serve(visit, std::move(message));
  if (is_quick && visit->last_quick_call && !visit->last_quick_call->done())
    work = AnsweredAfter(visit->last_quick_call, std::move(work));
  const auto job = Job::Start(executor_, Respond(visit, id, ordinal, std::move(work)),
                              [visit] { visit->changed.NotifyAll(); });
  jobs.push_back(job);
  if (is_quick) visit->last_quick_call = job;
  if (!only_waits) return;
  std::erase_if(visit->waits, std::mem_fn(&Job::done));
  visit->waits.push_back(job);
}

Task<> Proxy::Respond(SharedVisit visit, Json id, std::size_t ordinal, Task<Result<Json>> work) {
  Json response;
  try {
    response = ResponseOf(co_await std::move(work));
    visit->last_request_was_cancelled = false;
  } catch (...) {
    const std::exception_ptr exception = std::current_exception();
    visit->last_request_was_cancelled = IsCancellation(exception);
    response = ResponseOf(
        Error{IsCancellation(exception) ? ErrorCode::kCancelled : ErrorCode::kInvalidArgument,
              InPlainWords(ExceptionMessage(exception))});
  }
  if (visit->is_halted()) co_return;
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
  Json& args = params["args"];
  if (method == "clock.cancel") {
    if (const auto timer = timers_.extract(args.at(0))) timer.mapped().cancel();
    co_return Json();
  }
  later_work_->NoteCall(method, args, visit->is_later_work);
  std::vector<Host> hosts = HostsFor(*visit, method, args);
  if (method == "clock.after" || method == "clock.every")
    co_return SetTimer(*visit, hosts.back(), method == "clock.every", args);
  const bool is_within_start = method.starts_with("mcp.") && visit->next && visit->passage &&
                               visit->passage->event().name == McpConnect::kName &&
                               visit->host->origin_tier() == Tier::kCore;
  const std::shared_ptr<void> note =
      is_within_start ? NoteCallWithinStart(session_, file_.name) : nullptr;
  const std::shared_ptr<void> pause = visit->top ? visit->host->StopClock() : nullptr;
  if (hosts.size() > 1) {
    BOOST_OUTCOME_CO_TRY(co_await CallOn(visit, hosts.front(), method, args));
  }
  co_return co_await CallOn(visit, hosts.back(), method, std::move(args));
}

Task<Result<Json>> Proxy::CallOn(SharedVisit visit, Host host, std::string method, Json args) {
  if (method.starts_with("fs.") || method == "process.run" || method == "process.spawn") {
    // The script may have kept the path since long before the last event that gave it.
    if (session_.edition >= 2 && NamesFile(args, SeatOf(*visit->host)->transcript.file()))
      (void)co_await ClassicFields(*visit->host);
    co_await UpdateTranscript(*visit->host);
  }
  const Json arguments = method.starts_with("process.") ? args : Json();
  Surroundings surroundings = SurroundingsOf(host);
  surroundings.warn = std::bind_front(&Proxy::Warn, shared_from_this());
  surroundings.is_of_plugin = file_.environment.contains("CLAUDE_PLUGIN_ROOT");
  surroundings.is_detached = visit->is_later_work || !visit->cancellation;
  BOOST_OUTCOME_CO_TRY(Json value,
                       co_await CallMethod(host, std::move(surroundings), method, std::move(args)));
  NoteProgram(visit, method, arguments, value);
  // Whether a hook has ended before a quicker call is a race, which a replay could not repeat.
  if (method == "clock.sleep" && !visit->cancellation) BeginLaterWork(*visit);
  if (method == "agent.spawn") FollowAgent(visit, host, value);
  if (method == "session.send" && is_shared() && value.contains("resumedAgentId"))
    FollowAgent(visit, host, {{"agentId", value["resumedAgentId"]}});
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
    Task<> pinning = options.trace ? PinTimes(*visit->host, options.trace) : Task<>();
    Json answer;
    if (options.to || options.trace || options.outlet) {
      answer = co_await (*visit->next)(event, options);
    } else {
      answer = co_await (*visit->next)(event);
    }
    if (event.name == SessionCompact::kName) co_await ReadSummaries(*visit->host);
    answer = passage.ShowAnswer(std::move(answer));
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

Result<Json> Proxy::SetTimer(const Visit& visit, Host& host, bool repeats, const Json& arguments) {
  const std::chrono::milliseconds delay(WholeMilliseconds(arguments.at(0)));
  const auto fire = std::bind_front(&Proxy::Fire, shared_from_this(), arguments.at(1), repeats);
  timers_[arguments[1]] = {repeats ? host.Every(delay, fire) : host.After(delay, fire),
                           visit.memory != nullptr};
  return Json();
}

Task<> Proxy::Fire(Json timer, bool repeats, Host& host) {
  co_await EnsureRunning();
  if (!timers_.contains(timer)) co_return;
  if (!repeats) timers_.erase(timer);
  const auto visit = std::make_shared<Visit>(executor_, host);
  BeginLaterWork(*visit);
  (void)co_await Conduct(visit, "fire", {{"timer", timer}});
}

void Proxy::BeginLaterWork(Visit& visit) const {
  if (session_.edition < 2 || !IsScript(file_)) return;
  visit.is_later_work = true;
  const OwnHearing hearing = std::bind_front(&LaterWork::Hears, later_work_);
  visit.host->ChooseOwnHearing(hearing);
  if (visit.top) visit.top->ChooseOwnHearing(hearing);
}

}  // namespace modrail::mods::remote
