#include <absl/strings/ascii.h>

#include "debugger/debugger.hpp"
#include "debugger/page_text.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "server/http.hpp"

namespace modrail::debugger {
namespace {

namespace http = server::http;

http::Response PlainText(int status, std::string text) {
  return {status, "text/plain; charset=utf-8", std::move(text)};
}

int StatusOf(const Error& error) {
  switch (error.code) {
    case ErrorCode::kInvalidArgument:
    case ErrorCode::kTooLarge:
      return 400;
    case ErrorCode::kNotFound:
      return 404;
    case ErrorCode::kBusy:
    case ErrorCode::kConflict:
    case ErrorCode::kRefused:
      return 409;
    default:
      return 500;
  }
}

bool DeclaresJson(const http::Request& request) {
  const std::string type = request.Header("content-type");
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(type.substr(0, type.find(';')))) ==
         "application/json";
}

// `prefix` holds the token.
std::optional<http::Response> RefusalOf(const http::Request& request, std::uint16_t port,
                                        const std::string& prefix) {
  const std::string host = request.Header("host");
  // Digests are compared, so that the time taken says nothing of the token.
  if ((host != Concat("127.0.0.1:", port) && host != Concat("localhost:", port)) ||
      Sha256({request.target.substr(0, prefix.size())}) != Sha256({prefix}))
    return PlainText(403,
                     "Open the address that modrail debug printed. It is new at each start.\n");
  if (request.method == "GET") return std::nullopt;
  if (request.method != "POST") return PlainText(405, "Only GET and POST are served.\n");
  if (request.Header("origin") != "http://" + host)
    return PlainText(403, "Only the debugger's own page may change anything.\n");
  if (!DeclaresJson(request)) return PlainText(415, "The body must be application/json.\n");
  return std::nullopt;
}

Answer AnswerOnLoopback(const Routes& routes, const Context& context, http::Request request) {
  Result<Json> body = request.method == "POST" ? ParseJson(request.body) : Json::object();
  if (!body || !body.value().is_object())
    co_return Error{ErrorCode::kInvalidArgument, Concat("the body must be a JSON object",
                                                        body ? "" : ": " + body.error().message)};
  co_return co_await Dispatch(routes, context, request.method, request.target,
                              std::move(body).value());
}

}  // namespace

Task<Result<void>> ServeOnLoopback(const Context& context, Json boot, std::uint16_t port,
                                   std::function<void(const std::string& url)> on_ready) {
  const std::string prefix = Concat("/", RandomToken(), "/");
  const Routes routes = AllRoutes();
  const auto admit = [&](const http::Request& request) { return RefusalOf(request, port, prefix); };
  const auto answer = [&](http::Request request) -> Task<http::Response> {
    request.target.erase(0, prefix.size());
    if (request.method == "GET" && request.target.empty())
      co_return http::Response{200, "text/html; charset=utf-8", PageText(boot)};
    const auto json = co_await AnswerOnLoopback(routes, context, std::move(request));
    if (!json) co_return PlainText(StatusOf(json.error()), json.error().message);
    co_return http::Response{200, "application/json; charset=utf-8", DumpJson(json.value())};
  };
  const http::Site site{admit, answer, [](int status, std::string_view, std::string message) {
                          return PlainText(status, std::move(message));
                        }};
  co_return co_await http::Serve("127.0.0.1", port, site, [&](std::uint16_t taken) {
    port = taken;
    on_ready(Concat("http://127.0.0.1:", port, prefix));
  });
}

}  // namespace modrail::debugger
