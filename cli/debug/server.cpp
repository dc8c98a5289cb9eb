#include "cli/debug/server.hpp"

#include <absl/strings/str_format.h>

#include <random>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>

#include "modrail/base/async.hpp"
#include "modrail/base/clock.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::cli {
namespace {

namespace http = boost::beast::http;
using asio::ip::tcp;

constexpr std::chrono::seconds kClientSilenceMax{30};
constexpr std::size_t kConnectionsMax = 64;

struct Site {
  std::string prefix;  // "/TOKEN/".
  std::uint16_t port;
  Documents documents;
};

http::response<http::string_body> Respond(http::status status, Document document) {
  http::response<http::string_body> response(status, 11, std::move(document.body));
  response.set(http::field::content_type, document.media_type + "; charset=utf-8");
  response.set(http::field::cache_control, "no-store");
  response.set("X-Content-Type-Options", "nosniff");
  response.set("X-Frame-Options", "DENY");
  response.prepare_payload();
  return response;
}

Task<http::response<http::string_body>> Answer(const Site& site,
                                               const http::request<http::empty_body>& request) {
  const std::string host(request[http::field::host]);
  const std::string target(request.target());
  // Digests are compared, so that the time taken says nothing of the token.
  if ((host != Concat("127.0.0.1:", site.port) && host != Concat("localhost:", site.port)) ||
      Sha256({target.substr(0, site.prefix.size())}) != Sha256({site.prefix})) {
    co_return Respond(http::status::forbidden,
                      {"text/plain", "Open the address that modrail debug printed.\n"});
  }
  if (request.method() != http::verb::get)
    co_return Respond(http::status::method_not_allowed, {"text/plain", "Only GET is served.\n"});
  auto document = co_await site.documents(target.substr(site.prefix.size()));
  if (document) co_return Respond(http::status::ok, std::move(document).value());
  const bool missing = document.error().code == ErrorCode::kNotFound;
  co_return Respond(missing ? http::status::not_found : http::status::internal_server_error,
                    {"text/plain", document.error().message});
}

// Ends by a throw when the client leaves, is silent, or sends more than a header of 8 KiB.
Task<> Converse(const Site& site, tcp::socket socket) {
  boost::beast::tcp_stream stream(std::move(socket));
  boost::beast::flat_buffer buffer;
  for (bool goes_on = true; goes_on;) {
    http::request<http::empty_body> request;
    stream.expires_after(kClientSilenceMax);
    co_await http::async_read(stream, buffer, request, asio::use_awaitable);
    auto response = co_await Answer(site, request);
    goes_on = request.keep_alive() && response.result() != http::status::forbidden;
    response.keep_alive(goes_on);
    stream.expires_after(kClientSilenceMax);
    co_await http::async_write(stream, response, asio::use_awaitable);
  }
}

}  // namespace

std::string RandomToken() {
  std::random_device device("/dev/urandom");
  return absl::StrFormat("%08x%08x%08x%08x", device(), device(), device(), device());
}

Task<Result<void>> ServeOnLoopback(std::uint16_t port, Documents documents,
                                   std::function<void(const std::string& url)> on_ready) {
  const auto executor = co_await asio::this_coro::executor;
  std::optional<tcp::acceptor> acceptor;
  try {
    acceptor.emplace(executor, tcp::endpoint(asio::ip::address_v4::loopback(), port));
  } catch (const boost::system::system_error& error) {
    co_return Error{ErrorCode::kInvalidArgument,
                    Concat("cannot listen on port ", port, ": ", error.code().message())};
  }
  const Site site{Concat("/", RandomToken(), "/"), acceptor->local_endpoint().port(),
                  std::move(documents)};
  on_ready(Concat("http://127.0.0.1:", site.port, site.prefix));
  for (std::vector<std::shared_ptr<Job>> connections;;) {
    boost::system::error_code error;
    tcp::socket socket =
        co_await acceptor->async_accept(asio::redirect_error(asio::use_awaitable, error));
    std::erase_if(connections, [](const auto& each) { return each->done(); });
    if (error) co_await Clock::System()->Sleep(std::chrono::milliseconds(100));
    if (!error && connections.size() < kConnectionsMax)
      connections.push_back(Job::Start(executor, Converse(site, std::move(socket))));
  }
}

}  // namespace modrail::cli
