#include "server/api.hpp"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "server/target.hpp"

namespace modrail::server {
namespace {

// The store may wait for its database for longer than a probe or a scrape would.
template <class T>
Task<std::optional<T>> AskBriefly(Task<Result<T>> question) {
  struct Probe {
    std::optional<Result<T>> answer;
    Condition done;
  };
  const auto executor = co_await asio::this_coro::executor;
  const auto probe = std::make_shared<Probe>(Probe{{}, Condition(executor)});
  const auto tell = [probe] { probe->done.NotifyAll(); };
  const auto job = Job::Start(executor, StoreResult(std::move(question), probe->answer), tell);
  const Clock::Alarm alarm = Clock::System()->After(executor, std::chrono::seconds(1), tell);
  if (!job->done()) co_await probe->done.Wait();
  co_return probe->answer && *probe->answer ? std::optional(probe->answer->value()) : std::nullopt;
}

Answer ShowHealth(const Call& call) {
  if (call.service.worker.draining())
    co_return Refusal(503, "unavailable", "the server is draining");
  const auto found = co_await AskBriefly(call.tasks().Find({}));
  co_return found ? JsonResponse({{"status", "ok"}})
                  : Refusal(503, "unavailable", "the log is out of reach");
}

Answer ShowMetrics(const Call& call) {
  const Service& service = call.service;
  std::map<std::string, std::int64_t> gauges{{"runs_in_progress", service.worker.running()},
                                             {"streams_open", 0}};
  for (const auto& [principal, count] : service.streams) gauges["streams_open"] += count;
  if (const auto queued = co_await AskBriefly(call.tasks().CountQueued()))
    gauges["tasks_queued"] = queued.value();
  co_return http::Response{200, "text/plain; version=0.0.4; charset=utf-8",
                           service.metrics.InText(gauges)};
}

struct Route {
  std::string_view method;
  const char* path;
  Answer (*answer)(const Call&);
};

constexpr std::array<Route, 16> kRoutes{{
    {"GET", "/health", ShowHealth},
    {"GET", "/metrics", ShowMetrics},
    {"POST", "/v1/tasks", SubmitTask},
    {"GET", "/v1/tasks/{id}", ShowTask},
    {"GET", "/v1/tasks/{id}/events", StreamTask},
    {"POST", "/v1/tasks/{id}/cancel", CancelTask},
    {"POST", "/v1/tasks/{id}/preempt", PreemptTask},
    {"POST", "/v1/tasks/{id}/steer", SteerTask},
    {"POST", "/v1/tasks/{id}/resume", ResumeTask},
    {"GET", "/v1/approvals", ListWaitingCalls},
    {"POST", "/v1/sessions/{id}/approvals/{call}", DecideCall},
    {"GET", "/v1/sessions", ListOwnSessions},
    {"GET", "/v1/sessions/{id}", ShowSession},
    {"GET", "/v1/sessions/{id}/records", ReadSession},
    {"POST", "/v1/sessions/{id}/fork", ForkOwnSession},
    {"DELETE", "/v1/sessions/{id}", EraseOwnSession},
}};

bool IsProbe(const http::Request& request) {
  return (request.method == "GET" || request.method == "HEAD") &&
         request.target.substr(0, request.target.find('?')) == "/health";
}

// Empty for a stranger. Digests are compared, so that the time taken says nothing of a token.
std::string PrincipalOf(const Service& service, const http::Request& request) {
  const std::string header = request.Header("authorization");
  if (!absl::StartsWithIgnoreCase(header, "bearer ")) return "";
  const auto found = service.principals.find(
      Sha256({header.substr(std::min(header.find_first_not_of(' ', 6), header.size()))}));
  return found == service.principals.end() ? "" : found->second;
}

// What goes wrong within is for the operator, since it may name files and hosts.
http::Response RefusalFor(const Error& error) {
  switch (error.code) {
    case ErrorCode::kInvalidArgument:
    case ErrorCode::kTooLarge:
      return Refusal(400, "invalid_argument", error.message);
    case ErrorCode::kNotFound:
      return Refusal(404, "not_found", error.message);
    case ErrorCode::kAlreadyExists:
    case ErrorCode::kBusy:
    case ErrorCode::kConflict:
    case ErrorCode::kRefused:
      return Refusal(409, EnumName(error.code), error.message);
    case ErrorCode::kRateLimit:
      return Refusal(429, "queue_full", error.message);
    case ErrorCode::kLogDamaged:
      return Refusal(500, "log_damaged", error.message);
    default:
      PrintWarning("a request failed: " + error.message);
      return error.code == ErrorCode::kInternal
                 ? Refusal(500, "internal", "the server's log says why")
                 : Refusal(503, "unavailable", "the log cannot be used now; try again");
  }
}

Task<http::Response> Dispatch(Service& service, http::Request request) {
  const std::pair<std::string, std::string> target =
      absl::StrSplit(request.target, absl::MaxSplits('?', 1));
  Call call{service, PrincipalOf(service, request), std::move(request)};
  for (const auto parameter : absl::StrSplit(target.second, '&', absl::SkipEmpty()))
    call.query.insert(
        std::pair<std::string, std::string>(absl::StrSplit(parameter, absl::MaxSplits('=', 1))));
  std::string allowed;
  for (const Route& route : kRoutes) {
    auto segments = MatchPath(route.path, target.first);
    if (!segments) continue;
    allowed += Concat(allowed.empty() ? "" : ", ", route.method);
    if (route.method != (IsProbe(call.request) ? "GET" : call.request.method)) continue;
    call.segments = std::move(*segments);
    auto answered = co_await route.answer(call);
    co_return answered ? std::move(answered).value() : RefusalFor(answered.error());
  }
  if (allowed.empty()) co_return Refusal(404, "no_such_route", "there is no such route");
  http::Response refusal = Refusal(405, "method_not_allowed", "it takes " + allowed);
  refusal.headers["Allow"] = allowed;
  co_return refusal;
}

}  // namespace

http::Site MakeSite(Service& service) {
  const auto refusal = [&service](int status, std::string_view code, std::string message) {
    service.metrics.NoteResponse(status);
    return Refusal(status, code, std::move(message));
  };
  const auto admit = [&service,
                      refusal](const http::Request& request) -> std::optional<http::Response> {
    if (IsProbe(request) || !PrincipalOf(service, request).empty()) return std::nullopt;
    return refusal(401, "unauthorized", "send a token as Authorization: Bearer TOKEN");
  };
  const auto answer = [&service](http::Request request) -> Task<http::Response> {
    http::Response response = co_await Dispatch(service, std::move(request));
    service.metrics.NoteResponse(response.status);
    co_return response;
  };
  return {admit, answer, refusal};
}

http::Response JsonResponse(const Json& json, int status) {
  return {status, "application/json", DumpJson(json) + "\n"};
}

http::Response Refusal(int status, std::string_view code, std::string message) {
  http::Response response =
      JsonResponse({{"error", {{"code", code}, {"message", std::move(message)}}}}, status);
  if (status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  if (status == 429 || status == 503) response.headers["Retry-After"] = "1";
  return response;
}

Result<std::int64_t> ParseNumber(std::string_view what, const std::string& text,
                                 std::int64_t most) {
  if (std::int64_t number = 0; absl::SimpleAtoi(text, &number) && number >= 0 && number <= most)
    return number;
  return Error{ErrorCode::kInvalidArgument,
               Concat(what, " must be a whole number from 0 to ", most)};
}

Result<std::int64_t> Call::Number(const std::string& parameter, std::int64_t fallback,
                                  std::int64_t most) const {
  return query.contains(parameter) ? ParseNumber(parameter, query.at(parameter), most) : fallback;
}

Result<std::string> NameSession(const std::optional<std::string>& given) {
  if (given && (given->empty() || given->starts_with("sub-")))
    return Error{ErrorCode::kInvalidArgument,
                 "a session_id is not empty, and only subagents' begin with sub-"};
  return ChooseSessionId(given.value_or(""));
}

std::string WithoutSecrets(const Service& service, std::string text) {
  for (const std::string& secret : service.secrets)
    absl::StrReplaceAll({{secret, kSecretMask}}, &text);
  return text;
}

Json RecordForClient(const Record& record) {
  Json json = RecordToJson(record);
  if (record.As<SessionOpened>() != nullptr) {
    json["payload"]["settings"].erase("embedder");
    json["payload"].erase("mod_options");
  }
  return json;
}

Task<Result<SessionEntry>> OwnSession(const Call& call, std::string id) {
  BOOST_OUTCOME_CO_TRY(auto entries, co_await call.store().List({id, call.principal}));
  if (entries.empty())
    co_return Error{ErrorCode::kNotFound,
                    Concat("the log has no session \"", Abbreviate(id, 140), "\"")};
  co_return std::move(entries[0]);
}

}  // namespace modrail::server
