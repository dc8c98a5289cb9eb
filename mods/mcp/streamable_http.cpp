#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include "modrail/base/async.hpp"
#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"
#include "mods/mcp/authorizer.hpp"
#include "mods/mcp/transport.hpp"
#include "platform/http.hpp"
#include "platform/sse.hpp"

namespace modrail::mods::mcp {
namespace {

constexpr int kFailedPollsMax = 5;  // In a row.
constexpr std::int64_t kPollPauseMinMs = 10;
constexpr std::int64_t kPollPauseMaxMs = 30'000;

Error ErrorOfStatus(const HttpResponse& response, const std::string& body) {
  const std::string status = Concat("HTTP ", response.status);
  if (response.ok()) return {ErrorCode::kBrokenStream, "the server's answer held no response"};
  if (response.status < 400) {
    const std::string target = response.header("location");
    return {ErrorCode::kInvalidArgument,
            Concat(status, " to ", Abbreviate(target.substr(0, target.find('?')), 200),
                   R"(; only a 307 or 308 within the origin is followed, so mend the "url")")};
  }
  const ErrorCode code = response.status == 404   ? ErrorCode::kNotFound
                         : response.status == 429 ? ErrorCode::kRateLimit
                         : response.status < 500  ? ErrorCode::kInvalidRequest
                                                  : ErrorCode::kServerError;
  return {code, Concat(status, ": ", ValidUtf8(Abbreviate(body, 200)))};
}

bool IsEventStream(const HttpResponse& response) {
  return absl::StartsWithIgnoreCase(response.header("content-type"), "text/event-stream");
}

class HttpTransport final : public Transport, public std::enable_shared_from_this<HttpTransport> {
 public:
  HttpTransport(const Server& server, std::shared_ptr<Authorizer> authorizer, Responder respond)
      : url_(server.url),
        authorizer_(std::move(authorizer)),
        respond_(std::move(respond)),
        http_(server.env) {}
  ~HttpTransport() override { StopListening(); }

  Task<Result<Json>> Request(Json message, Variables headers) override {
    const std::string body = DumpJson(message);
    Exchange exchange{co_await asio::this_coro::executor, std::move(message), headers};
    Result<Json> response = co_await Ask("POST", body, exchange);
    // A legacy server may break the stream off, and expects to be asked for the rest.
    if (exchange.settled || exchange.last_id.empty() || headers.contains("mcp-method"))
      co_return response;
    co_return co_await Poll(exchange);
  }

  Task<> Notify(Json message, Variables headers) override {
    return Tell(shared_from_this(), "POST", DumpJson(message), std::move(headers));
  }

  void Listen(const asio::any_io_executor& executor, const Variables& headers) override {
    if (!session_id_.empty() && !listener_)
      listener_ = Job::Start(executor, Overhear(weak_from_this(), http_, headers));
  }

  Task<> Close(Variables headers) override {
    StopListening();
    if (!session_id_.empty()) co_await Tell(shared_from_this(), "DELETE", "", std::move(headers));
  }

  bool alive() const override { return alive_; }

 private:
  // One request, over all the HTTP requests that it takes.
  struct Exchange {
    asio::any_io_executor executor;
    Json request;
    Variables headers;
    std::optional<Result<Json>> settled;  // By an event.
    std::string last_id;
    std::int64_t pause_ms = 1000;

    // Of the present HTTP request.
    bool is_stream = false;
    SseParser parser;
    std::string body;  // If it is no event stream.
  };

  static Task<> Tell(std::shared_ptr<HttpTransport> self, std::string method, std::string body,
                     Variables headers) {
    const auto ignore = [](const HttpResponse&, std::string_view) { return true; };
    HttpRequest request = self->Build(std::move(method), std::move(body), std::move(headers));
    co_await Clock::System()->Within(std::chrono::seconds(2),
                                     self->http_.Send(std::move(request), ignore));
  }

  void StopListening() {
    if (listener_) listener_->Cancel();
  }

  // Reads the session's own stream, on which many legacy servers put their questions. It must not
  // keep the transport alive, whose end is what stops it.
  static Task<> Overhear(std::weak_ptr<HttpTransport> weak, HttpClient http, Variables headers) {
    const auto executor = co_await asio::this_coro::executor;
    for (int ends = 0; ends < kFailedPollsMax && !weak.expired(); ++ends) {
      SseParser parser;
      const auto read = [&](const HttpResponse& response, std::string_view bytes) {
        const auto self = weak.lock();
        if (!self || !IsEventStream(response)) return false;
        ends = 0;
        Exchange none{executor, {{"id", 0}, {"method", ""}}, headers};
        for (SseEvent& event : parser.Feed(bytes)) {
          if (auto messages = self->Messages(std::move(event.data)))
            self->Take(std::move(messages).value(), none);
        }
        return true;
      };
      HttpRequest request = weak.lock()->Build("GET", "", headers);
      const auto sent = co_await http.Send(std::move(request), read);
      if (sent && !(sent.value().ok() && IsEventStream(sent.value()))) co_return;
      co_await Clock::System()->Sleep(std::chrono::seconds(1 << ends));
    }
  }

  // A server may quote a request's token, which must get no further.
  Result<std::vector<Json>> Messages(std::string text) const {
    return ReadMessages(authorizer_->Masked(std::move(text)));
  }

  // The caller's timeout ends it. The server has taken the request by now, so no failure here may
  // pass for a refusal of it.
  Task<Result<Json>> Poll(Exchange& exchange) {
    for (int failures = 0;;) {
      co_await Clock::System()->Sleep(std::chrono::milliseconds(
          std::clamp(exchange.pause_ms, kPollPauseMinMs, kPollPauseMaxMs)));
      exchange.headers["last-event-id"] = exchange.last_id;
      Result<Json> response = co_await Ask("GET", "", exchange);
      if (exchange.settled || (response && Answers(response.value(), exchange.request)))
        co_return response;
      const Error error =
          response ? Error{ErrorCode::kInvalidRequest, DumpJson(Member(response.value(), "error"))}
                   : response.error();
      failures = exchange.is_stream && error.code == ErrorCode::kBrokenStream ? 0 : failures + 1;
      if (failures == 0 || (IsPassing(error) && failures < kFailedPollsMax)) continue;
      co_return Error{ErrorCode::kBrokenStream, "the rest of the answer could not be fetched: " +
                                                    Abbreviate(error.message, 300)};
    }
  }

  HttpRequest Build(std::string method, std::string body, Variables headers) const {
    headers["accept"] =
        method == "GET" ? "text/event-stream" : "application/json, text/event-stream";
    if (method == "POST") headers["content-type"] = "application/json";
    if (!session_id_.empty()) headers["mcp-session-id"] = session_id_;
    const Variables& credentials = authorizer_->last_headers();
    HttpRequest request{.url = url_,
                        .headers = {credentials.begin(), credentials.end()},
                        .body = std::move(body),
                        .method = std::move(method),
                        .silence_max = std::chrono::hours(24),
                        .response_bytes_max = kMessageBytesMax,
                        .safe_to_repeat = true,
                        .follows_redirects = true};
    request.headers.insert(request.headers.end(), headers.begin(), headers.end());
    return request;
  }

  // Fails with kBrokenStream if a stream ends before the response. A request that is refused for
  // its credentials was not carried out, so it is sent again with better ones.
  Task<Result<Json>> Ask(std::string method, std::string body, Exchange& exchange) {
    for (int renewals = 0;; ++renewals) {
      BOOST_OUTCOME_CO_TRY(const Variables credentials, co_await authorizer_->Headers());
      const auto sent = co_await Send(method, body, exchange);
      if (sent && sent.value().ok()) co_await authorizer_->NoteSuccess();
      if (exchange.settled) co_return std::move(*exchange.settled);
      if (!sent) co_return sent.error();
      const HttpResponse& response = sent.value();
      if (response.status != 401 && response.status != 403) co_return FromBody(response, exchange);
      if (renewals == 0) {
        BOOST_OUTCOME_CO_TRY(const bool renewed,
                             co_await authorizer_->Renew(response, credentials));
        if (renewed) continue;
      }
      co_return co_await authorizer_->GiveUp(response, credentials);
    }
  }

  Task<Result<HttpResponse>> Send(std::string method, std::string body, Exchange& exchange) {
    HttpRequest request = Build(std::move(method), std::move(body), exchange.headers);
    request.safe_to_repeat = request.method == "GET" || exchange.request["method"] != "tools/call";
    exchange.is_stream = false;
    exchange.parser = {};
    exchange.body.clear();
    auto sent = co_await http_.Send(
        std::move(request), std::bind_front(&HttpTransport::Read, this, std::ref(exchange)));
    if (!exchange.settled) TakeUnfinishedEvent(exchange);
    co_return sent;
  }

  bool Read(Exchange& exchange, const HttpResponse& response, std::string_view bytes) {
    if (response.ok() && session_id_.empty()) session_id_ = response.header("mcp-session-id");
    if (response.status == 404 && !session_id_.empty()) alive_ = false;
    exchange.is_stream = IsEventStream(response);
    if (!exchange.is_stream) {
      exchange.body += bytes;
      return true;
    }
    for (SseEvent& event : exchange.parser.Feed(bytes)) {
      auto messages = Messages(std::move(event.data));
      if (!messages && !exchange.settled) exchange.settled.emplace(messages.error());
      if (messages) Take(std::move(messages).value(), exchange);
    }
    if (!exchange.parser.last_id().empty()) exchange.last_id = exchange.parser.last_id();
    if (std::int64_t given = 0; absl::SimpleAtoi(exchange.parser.retry(), &given))
      exchange.pause_ms = given;
    return !exchange.settled;
  }

  // It may only lack its blank line. If it was cut short, a poll gets it again.
  void TakeUnfinishedEvent(Exchange& exchange) {
    for (SseEvent& event : exchange.parser.Finish()) {
      if (auto messages = Messages(std::move(event.data)))
        Take(std::move(messages).value(), exchange);
    }
  }

  void Take(std::vector<Json> messages, Exchange& exchange) {
    for (Json& message : messages) {
      if (!message.contains("method")) {
        if (Answers(message, exchange.request)) exchange.settled.emplace(std::move(message));
        continue;
      }
      respond_(message, [weak = weak_from_this(), executor = exchange.executor,
                         headers = exchange.headers](Json response) {
        if (const auto self = weak.lock())
          Job::Start(executor, self->Notify(std::move(response), headers));
      });
    }
  }

  Result<Json> FromBody(const HttpResponse& response, Exchange& exchange) const {
    const Error failure = ErrorOfStatus(response, authorizer_->Masked(exchange.body));
    // Then the status says more than the body, which may be a gateway's.
    if (failure.code == ErrorCode::kRateLimit || response.status > 501 ||
        (response.status == 404 && !alive_))
      return failure;
    auto messages = Messages(std::move(exchange.body));
    if (!messages) return response.ok() ? messages.error() : failure;
    for (Json& message : messages.value()) {
      if (message.contains("result") || Member(message, "error").is_object())
        return std::move(message);
    }
    return failure;
  }

  std::string url_;
  std::shared_ptr<Authorizer> authorizer_;
  Responder respond_;
  HttpClient http_;
  std::string session_id_;
  std::shared_ptr<Job> listener_;
  bool alive_ = true;  // Until the server has forgotten the session.
};

}  // namespace

std::shared_ptr<Transport> MakeHttp(const Server& server, std::shared_ptr<Authorizer> authorizer,
                                    Responder respond) {
  return std::make_shared<HttpTransport>(server, std::move(authorizer), std::move(respond));
}

}  // namespace modrail::mods::mcp
