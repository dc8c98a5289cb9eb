#include "mods/mcp/client.hpp"

#include <absl/cleanup/cleanup.h>

#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mod.hpp"
#include "mods/common/credentials.hpp"
#include "mods/mcp/authorizer.hpp"

namespace modrail::mods::mcp {
namespace {

constexpr const char* kModernVersion = "2026-07-28";
constexpr std::array kLegacyVersions{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
constexpr int kUnsupportedVersion = -32022;
constexpr int kPagesMax = 1000;
constexpr int kInputRoundsMax = 16;
constexpr std::chrono::milliseconds kRoundPauseStep{10};
constexpr std::chrono::milliseconds kRoundPauseMax{1000};
constexpr std::chrono::milliseconds kFirstRetryPause{250};
// A server that is not there delays every start, so it gets less patience than one that is busy.
constexpr int kRetriesIfAbsent = 3;
constexpr int kRetriesIfBusy = 5;
// Some legacy servers do not answer a method that they do not know.
constexpr std::chrono::seconds kProbeTimeout{2};

Json ClientInfo() { return {{"name", "modrail"}, {"version", MODRAIL_VERSION}}; }

bool Lists(const Json& versions, const char* version) {
  return std::count(versions.begin(), versions.end(), version) != 0;
}

Task<Result<Json>> Timed(std::chrono::milliseconds limit, Task<Result<Json>> task) {
  auto result = co_await Clock::System()->Within(limit, std::move(task));
  if (!result)
    co_return Error{ErrorCode::kTimeout,
                    Concat("the server gave no answer within ", limit.count(), " ms")};
  co_return std::move(*result);
}

// For a call that was handed to the transport. Only a refusal shows that the server did not act.
Error AsOutcome(const Error& error) {
  using enum ErrorCode;
  constexpr std::array kRefusals{kNetwork,  kInvalidArgument, kAuthenticationFailed,
                                 kNotFound, kInvalidRequest,  kRateLimit,
                                 kRefused};
  if (std::ranges::count(kRefusals, error.code) != 0) return error;
  return {kOutcomeUnknown,
          Concat(error.code == kOutcomeUnknown ? "" : "outcome unknown: ", error.message,
                 ". The call may have taken effect; check before you repeat it.")};
}

// A server may refuse a call until the user has been to a web page.
std::string PagesNamedBy(const Json& error) {
  std::string text;
  for (const Json& each : Member(Member(error, "data"), "elicitations"))
    text += Concat("\nIt asks the user to visit ", StringMember(each, "url"),
                   " first: ", StringMember(each, "message"));
  return Abbreviate(text, 8000);
}

// What to send with the next round of a call that the server answered with "input_required".
Task<Result<Json>> NextRound(const Inbound& inbound, const Asker& ask, Json call, Json result) {
  const Json& requests = Member(result, "inputRequests");
  if (!result.contains("requestState") && requests.empty())
    co_return Error{ErrorCode::kBrokenStream, "the server asked for more input, and named none"};
  if (result.contains("requestState")) call["requestState"] = result["requestState"];
  for (const auto& [key, request] : requests.items()) {
    BOOST_OUTCOME_CO_TRY(call["inputResponses"][key], co_await inbound.Answer(request, ask));
  }
  co_return call;
}

Task<> NotifyWith(std::shared_ptr<Transport> transport, Json message, Variables headers) {
  co_await transport->Notify(std::move(message), std::move(headers));
}

}  // namespace

void Client::Prepare(const Host& host) {
  if (std::exchange(is_prepared_, true)) return;
  for (Command* command : {&server_.command, &server_.headers_helper})
    WithholdCredentials(host, server_.env, server_.client_keys, *command);
  server_.session_id = host.session().id;
  if (const auto workplace = Workplace::Of(host.session());
      server_.in_environment && !workplace->is_local())
    server_.workplace = workplace;
}

Variables Client::CommonHeaders() const {
  return version_.empty() ? Variables() : Variables{{"mcp-protocol-version", version_}};
}

Task<Result<Json>> Client::Exchange(std::string method, Json parameters, Variables headers) {
  headers.merge(CommonHeaders());
  if (modern_) {
    headers["mcp-method"] = method;
    parameters["_meta"] = {{"io.modelcontextprotocol/protocolVersion", version_},
                           {"io.modelcontextprotocol/clientCapabilities", inbound_->Capabilities()},
                           {"io.modelcontextprotocol/clientInfo", ClientInfo()}};
  }
  const std::int64_t id = ++last_id_;
  const std::shared_ptr<Transport> transport = transport_;
  // Another call may have failed to connect again between two rounds of this one.
  if (!transport) co_return Error{ErrorCode::kIo, "the connection to the server was lost"};
  const auto executor = co_await asio::this_coro::executor;
  try {
    co_return co_await transport->Request(
        {{"jsonrpc", "2.0"}, {"id", id}, {"method", method}, {"params", std::move(parameters)}},
        std::move(headers));
  } catch (const boost::system::system_error&) {
    // For a modern server on HTTP, the closed stream has said it already.
    if (method == "tools/call" && (!modern_ || server_.url.empty())) {
      const Json cancelled{{"jsonrpc", "2.0"},
                           {"method", "notifications/cancelled"},
                           {"params", {{"requestId", id}}}};
      Job::Start(executor, NotifyWith(transport, cancelled, CommonHeaders()));
    }
    throw;
  }
}

Task<Result<Json>> Client::Ask(std::string method, Json parameters, Variables headers) {
  auto response = co_await Exchange(method, parameters, headers);
  // A server that has forgotten the session did not act on the request.
  if (!response && response.error().code == ErrorCode::kNotFound && !connecting_ &&
      !(transport_ && transport_->alive())) {
    BOOST_OUTCOME_CO_TRY(co_await Connect());
    response = co_await Exchange(method, std::move(parameters), std::move(headers));
  }
  if (!response) co_return response;
  if (const Json& error = Member(response.value(), "error"); !error.is_null()) {
    co_return Error{ErrorCode::kInvalidRequest,
                    Concat("error ", DumpJson(Member(error, "code")), " on ", method, ": ",
                           Abbreviate(StringMember(error, "message"), 2000), PagesNamedBy(error))};
  }
  if (!Member(response.value(), "result").is_object())
    co_return Error{ErrorCode::kBrokenStream, "the server's answer has no result"};
  co_return std::move(response.value()["result"]);
}

Task<Result<void>> Client::Connect() {
  if (is_held_) co_return Error{ErrorCode::kRefused, "a mod holds the server back"};
  if (!connected_) connected_.emplace(co_await asio::this_coro::executor);
  while (connecting_) co_await connected_->Wait();
  if (ready_ && transport_->alive()) co_return Ok();
  connecting_ = true;
  ready_ = false;
  const absl::Cleanup finish = [this] {
    connecting_ = false;
    if (!ready_) transport_.reset();
    connected_->NotifyAll();
  };
  BOOST_OUTCOME_CO_TRY(co_await Start());
  BOOST_OUTCOME_CO_TRY(co_await Negotiate());
  ready_ = true;
  co_return Ok();
}

Task<Result<void>> Client::Start() {
  const auto executor = co_await asio::this_coro::executor;
  const Responder respond = std::bind_front(&Inbound::Take, inbound_, executor);
  if (!server_.url.empty()) {
    transport_ = MakeHttp(server_, std::make_shared<Authorizer>(server_), respond);
  } else {
    BOOST_OUTCOME_CO_TRY(transport_, StartStdio(executor, server_, respond));
  }
  if (server_.workplace && !server_.roots.empty()) {
    inbound_->set_roots({server_.workplace->environment->Describe().root});
  } else {
    inbound_->set_roots(server_.roots);
  }
  co_return Ok();
}

// Says whether the server is modern.
Task<Result<bool>> Client::Discover() {
  modern_ = true;
  version_ = kModernVersion;
  for (int tries = 0;; ++tries) {
    BOOST_OUTCOME_CO_TRY(const Json response, co_await Exchange("server/discover", Json::object()));
    const Json& error = Member(response, "error");
    instructions_ = StringMember(Member(response, "result"), "instructions");
    capabilities_ = Member(Member(response, "result"), "capabilities");
    if (error.is_null())
      co_return Lists(Member(Member(response, "result"), "supportedVersions"), kModernVersion);
    if (Member(error, "code") != kUnsupportedVersion)
      co_return Member(error, "code") == -32020 || Member(error, "code") == -32021;
    if (tries > 0 || !Lists(Member(Member(error, "data"), "supported"), kModernVersion))
      co_return false;
  }
}

Task<Result<void>> Client::Negotiate() {
  const bool known_legacy = !modern_ && !version_.empty();
  if (known_legacy) co_return co_await Initialize();
  const bool on_http = !server_.url.empty();
  const auto modern =
      co_await Clock::System()->Within(on_http ? server_.start_timeout : kProbeTimeout, Discover());
  if (modern && *modern && modern->value()) co_return Ok();
  if (on_http && modern && !*modern &&
      (modern->error().code == ErrorCode::kNetwork ||
       modern->error().code == ErrorCode::kAuthenticationFailed)) {
    co_return modern->error();
  }
  if (!transport_->alive()) {  // The probe killed it.
    BOOST_OUTCOME_CO_TRY(co_await Start());
  }
  Result<void> initialized = co_await Initialize();
  // It may have been a modern server that was busy, or slow to start.
  if (!initialized && modern && !*modern && IsPassing(modern->error())) co_return modern->error();
  if (!initialized && !modern && transport_->alive()) {
    if (const auto late = co_await Discover(); late && late.value()) co_return Ok();
  }
  co_return initialized;
}

Task<Result<void>> Client::Initialize() {
  modern_ = false;
  version_.clear();
  BOOST_OUTCOME_CO_TRY(const Json result,
                       co_await Ask("initialize", {{"protocolVersion", kLegacyVersions[0]},
                                                   {"capabilities", inbound_->Capabilities()},
                                                   {"clientInfo", ClientInfo()}}));
  const std::string& version = StringMember(result, "protocolVersion");
  if (std::ranges::count(kLegacyVersions, version) == 0) {
    co_return Error{ErrorCode::kInvalidRequest, "the server speaks the protocol version \"" +
                                                    version + "\", which modrail does not"};
  }
  version_ = version;
  instructions_ = StringMember(result, "instructions");
  capabilities_ = Member(result, "capabilities");
  // A server that offers nothing has nothing to ask or to announce.
  if (!capabilities_.empty())
    transport_->Listen(co_await asio::this_coro::executor, CommonHeaders());
  co_await transport_->Notify({{"jsonrpc", "2.0"}, {"method", "notifications/initialized"}},
                              CommonHeaders());
  co_return Ok();
}

Task<Result<Json>> Client::ListPages(std::string method, std::string key) {
  BOOST_OUTCOME_CO_TRY(co_await Connect());
  Json all = Json::array();
  Json parameters = Json::object();
  for (int pages = 0; pages < kPagesMax; ++pages) {
    auto page = co_await Ask(method, parameters);
    // A server need not have lists of every kind.
    if (!page && page.error().message.starts_with(Concat("error ", kMethodNotFound))) co_return all;
    if (!page) co_return page;
    for (const Json& each : Member(page.value(), key)) {
      const bool hidden = modern_ && !server_.url.empty() &&
                          !ParameterHeaders(Member(each, "inputSchema"), nullptr);
      if (!hidden && !StringMember(each, "name").empty()) all.push_back(each);
    }
    if (!Member(page.value(), "nextCursor").is_string()) co_return all;
    parameters["cursor"] = page.value()["nextCursor"];
  }
  co_return Error{ErrorCode::kTooLarge,
                  Concat("the list of ", key, " has more than ", kPagesMax, " pages")};
}

Task<Result<Json>> Client::Reconnect() {
  BOOST_OUTCOME_CO_TRY(co_await Connect());
  co_return Json();
}

Task<Result<Json>> Client::Persist(std::function<Task<Result<Json>>()> attempt) {
  for (int retries = 0;; ++retries) {
    Result<Json> result = co_await attempt();
    if (result || !IsPassing(result.error())) co_return result;
    const bool absent = result.error().code == ErrorCode::kNetwork;
    if (retries >= (absent ? kRetriesIfAbsent : kRetriesIfBusy)) co_return result;
    co_await Clock::System()->Sleep(kFirstRetryPause * (1 << retries));
  }
}

Task<Result<Json>> Client::AskUntilComplete(std::string method, Json call, Json schema, Asker ask) {
  Variables headers;
  if (modern_) {
    headers = ParameterHeaders(schema, Member(call, "arguments")).value_or(Variables());
    headers["mcp-name"] = HeaderValue(StringMember(call, call.contains("uri") ? "uri" : "name"));
  }
  const Inbound::Presence presence(inbound_, ask);
  Json parameters = call;
  // A round that asks for nothing is a poll, and only the timeout limits those.
  for (int rounds = 0, inputs = 0; inputs < kInputRoundsMax; ++rounds) {
    Result<Json> answer = co_await Ask(method, parameters, headers);
    // A server that is polled is at work already, whatever becomes of the poll.
    if (!answer && rounds > inputs) answer.error().code = ErrorCode::kBrokenStream;
    BOOST_OUTCOME_CO_TRY(Json result, std::move(answer));
    if (StringMember(result, "resultType") != "input_required") co_return result;
    BOOST_OUTCOME_CO_TRY(parameters, co_await NextRound(*inbound_, ask, call, result));
    if (parameters.contains("inputResponses")) ++inputs;
    co_await Clock::System()->Sleep(std::min(rounds * kRoundPauseStep, kRoundPauseMax));
  }
  co_return Error{ErrorCode::kRefused,
                  Concat("the server asked for more input ", kInputRoundsMax, " times")};
}

Task<Result<Json>> Client::List(std::string method, std::string key) {
  return Timed(server_.start_timeout, Persist(std::bind_front(&Client::ListPages, this,
                                                              std::move(method), std::move(key))));
}

Task<Result<Json>> Client::EnsureConnected() {
  if (ready_ && transport_->alive()) co_return Json();
  co_return co_await Timed(server_.start_timeout,
                           Persist(std::bind_front(&Client::Reconnect, this)));
}

Task<Result<Json>> Client::Fetch(std::string method, Json parameters, Asker ask) {
  BOOST_OUTCOME_CO_TRY(co_await EnsureConnected());
  co_return co_await Timed(
      server_.call_timeout,
      AskUntilComplete(std::move(method), std::move(parameters), nullptr, std::move(ask)));
}

Task<Result<Json>> Client::CallTool(Json tool, Json arguments, Asker ask) {
  BOOST_OUTCOME_CO_TRY(co_await EnsureConnected());
  Json call{{"name", tool["name"]}, {"arguments", std::move(arguments)}};
  Result<Json> result = co_await Timed(
      server_.call_timeout,
      AskUntilComplete("tools/call", std::move(call), Member(tool, "inputSchema"), std::move(ask)));
  if (!result) co_return AsOutcome(result.error());
  co_return result;
}

Task<> Client::Close() {
  ready_ = false;
  if (const auto transport = transport_) co_await transport->Close(CommonHeaders());
}

}  // namespace modrail::mods::mcp
