#include "server/http.hpp"

#include <absl/strings/ascii.h>

#include <list>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "modrail/base/async.hpp"
#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"

namespace modrail::server::http {
namespace {

namespace beast = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Parser = beast::request_parser<beast::string_body>;

constexpr std::size_t kReadBytes = 8192;
constexpr std::chrono::seconds kLinger{1};

std::string HeadOf(const Response& response, bool keeps_alive) {
  std::string head =
      Concat("HTTP/1.1 ", response.status, " ",
             std::string(beast::obsolete_reason(static_cast<beast::status>(response.status))),
             "\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"
             "X-Frame-Options: DENY\r\nConnection: ",
             keeps_alive ? "keep-alive" : "close", "\r\n");
  if (!response.media_type.empty()) head += Concat("Content-Type: ", response.media_type, "\r\n");
  if (!response.stream && response.status != 204)
    head += Concat("Content-Length: ", response.body.size(), "\r\n");
  for (const auto& [name, value] : response.headers) head += Concat(name, ": ", value, "\r\n");
  return head + "\r\n";
}

Request RequestOf(const Parser& parser) {
  Request request{std::string(parser.get().method_string()), std::string(parser.get().target())};
  for (const auto& field : parser.get()) {
    std::string& value = request.headers[absl::AsciiStrToLower(std::string(field.name_string()))];
    value += Concat(value.empty() ? "" : ", ", std::string(field.value()));
  }
  return request;
}

class Client {
 public:
  Client(const Site& site, tcp::socket socket) : site_(site), socket_(std::move(socket)) {}

  Task<> Converse() {
    socket_.set_option(tcp::no_delay(true));
    while (co_await Exchange()) continue;
    // Closing with unread bytes would reset the connection, and the client might lose the answer.
    socket_.shutdown(tcp::socket::shutdown_send);
    const Clock::Alarm deadline = CutOffAfter(kLinger);
    for (std::size_t bytes = 0; bytes < 16 * kBodyBytesMax;)
      bytes += co_await socket_.async_read_some(buffer_.prepare(kReadBytes), asio::use_awaitable);
  }

 private:
  Clock::Alarm CutOffAfter(Duration limit) {
    return Clock::System()->After(socket_.get_executor(), limit, [this] {
      error_code ignored;
      std::ignore = socket_.cancel(ignored);
      is_late_ = true;
    });
  }

  // Gives a refusal unless the parser gets as far as `reached` says.
  Task<std::optional<Response>> Read(Parser& parser, bool (Parser::*reached)() const) {
    const Clock::Alarm deadline = CutOffAfter(site_.patience);
    while (!(parser.*reached)()) {
      error_code error = beast::error::need_more;
      if (buffer_.size() > 0) buffer_.consume(parser.put(buffer_.data(), error));
      if (error == beast::error::body_limit)
        co_return site_.refusal(413, "body_too_large",
                                Concat("a body has ", kBodyBytesMax, " bytes at most"));
      if (error == beast::error::header_limit ||
          (error == beast::error::need_more && buffer_.size() > kHeaderBytesMax))
        co_return site_.refusal(431, "headers_too_large",
                                Concat("a request's head has ", kHeaderBytesMax, " bytes at most"));
      if (error && error != beast::error::need_more)
        co_return site_.refusal(400, "bad_request", "this is not HTTP/1.1: " + error.message());
      if (!error) continue;
      if (!is_late_)
        buffer_.commit(co_await socket_.async_read_some(
            buffer_.prepare(kReadBytes), asio::redirect_error(asio::use_awaitable, error)));
      if (is_late_ && parser.got_some())
        co_return site_.refusal(408, "request_timeout", "the request came too slowly");
      if (error) throw boost::system::system_error(error);
    }
    co_return std::nullopt;
  }

  // The patience is for each part, so that a long answer may take long.
  Task<> Write(std::string_view text) {
    constexpr std::size_t kPartBytes = 64 * 1024;
    for (; !text.empty(); text.remove_prefix(std::min(text.size(), kPartBytes))) {
      const Clock::Alarm deadline = CutOffAfter(site_.patience);
      co_await asio::async_write(socket_, asio::buffer(text.substr(0, kPartBytes)),
                                 asio::use_awaitable);
    }
  }

  // Says whether another may follow.
  Task<bool> Exchange() {
    Parser parser;
    parser.header_limit(kHeaderBytesMax);
    parser.body_limit(kBodyBytesMax);
    std::optional<Response> refusal = co_await Read(parser, &Parser::is_header_done);
    Request request = refusal ? Request() : RequestOf(parser);
    if (!refusal) refusal = site_.admit(request);
    if (!refusal && absl::AsciiStrToLower(request.Header("expect")) == "100-continue")
      co_await Write("HTTP/1.1 100 Continue\r\n\r\n");
    if (!refusal) refusal = co_await Read(parser, &Parser::is_done);
    if (refusal) co_return co_await Write(HeadOf(*refusal, false) + refusal->body), false;

    request.body = std::move(parser.get().body());
    const bool has_body = request.method != "HEAD";
    const Response response = co_await site_.answer(std::move(request));
    const bool keeps_alive = parser.keep_alive() && !response.stream;
    co_await Write(HeadOf(response, keeps_alive) + (has_body ? response.body : ""));
    if (response.stream) co_await Stream(response);
    co_return keeps_alive;
  }

  Task<> Stream(const Response& response) {
    const auto job =
        Job::Start(socket_.get_executor(), response.stream(std::bind_front(&Client::Write, this)));
    // The client has nothing more to say, so this means that it has left.
    const auto byte = std::make_shared<char>();
    socket_.async_receive(asio::buffer(byte.get(), 1), tcp::socket::message_peek,
                          [job, byte](error_code, std::size_t) { job->Cancel(); });
    co_await Job::Join({job});
    socket_.cancel();
  }

  const Site& site_;
  tcp::socket socket_;
  boost::beast::flat_buffer buffer_;
  bool is_late_ = false;
};

Task<> Attend(const Site& site, tcp::socket socket) {
  co_await Client(site, std::move(socket)).Converse();
}

void TurnAway(const Site& site, tcp::socket& socket) {
  const Response refusal =
      site.refusal(503, "too_many_connections",
                   Concat("the server takes ", site.connections_max, " connections at most"));
  error_code ignored;
  std::ignore = socket.non_blocking(true, ignored);
  std::array<char, kReadBytes> unread{};
  socket.read_some(asio::buffer(unread), ignored);
  socket.write_some(asio::buffer(HeadOf(refusal, false) + refusal.body), ignored);
}

Task<> Accept(tcp::acceptor& acceptor, const Site& site, std::list<std::shared_ptr<Job>>& clients) {
  while (true) {
    error_code error;
    tcp::socket socket =
        co_await acceptor.async_accept(asio::redirect_error(asio::use_awaitable, error));
    std::erase_if(clients, [](const auto& each) { return each->done(); });
    if (error) {
      // It may be out of descriptors.
      co_await Clock::System()->Sleep(std::chrono::milliseconds(100));
    } else if (clients.size() < site.connections_max) {
      clients.push_back(Job::Start(acceptor.get_executor(), Attend(site, std::move(socket))));
    } else {
      TurnAway(site, socket);
    }
  }
}

}  // namespace

Task<Result<void>> Serve(std::string host, std::uint16_t port, const Site& site,
                         std::function<void(std::uint16_t)> on_ready) {
  const auto executor = co_await asio::this_coro::executor;
  std::optional<tcp::acceptor> acceptor;
  try {
    acceptor.emplace(
        executor,
        *tcp::resolver(executor).resolve(host, Concat(port), tcp::resolver::passive).begin());
  } catch (const boost::system::system_error& error) {
    co_return Error{ErrorCode::kInvalidArgument, Concat("cannot listen on port ", port, " of ",
                                                        host, ": ", error.code().message())};
  }
  on_ready(acceptor->local_endpoint().port());
  std::list<std::shared_ptr<Job>> clients;
  try {
    co_await Accept(*acceptor, site, clients);
  } catch (const boost::system::system_error&) {
    acceptor.reset();
  }
  co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
  // They refer to the site, so none may outlive this.
  for (const auto& client : clients) client->Cancel();
  while (!std::ranges::all_of(clients, &Job::done))
    co_await Clock::System()->Sleep(std::chrono::milliseconds(5));
  co_return Ok();
}

}  // namespace modrail::server::http
