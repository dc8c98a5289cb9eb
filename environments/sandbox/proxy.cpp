#include "environments/sandbox/proxy.hpp"

#include <absl/cleanup/cleanup.h>

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/write.hpp>
#include <re2/re2.h>

#include "environments/sandbox/proxy_socket.hpp"
#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

constexpr std::size_t kProxyConnectionsMax = 256;

Task<> Relay(Tcp::socket& from, Tcp::socket& to) {
  std::string buffer(64 * 1024, '\0');
  boost::system::error_code error;
  while (!error) {
    const std::size_t count = co_await from.async_read_some(
        asio::buffer(buffer), asio::redirect_error(asio::use_awaitable, error));
    if (!error)
      co_await asio::async_write(to, asio::buffer(buffer.data(), count),
                                 asio::redirect_error(asio::use_awaitable, error));
  }
  // An orderly end leaves the other direction open.
  std::ignore = to.shutdown(
      error == asio::error::eof ? Tcp::socket::shutdown_send : Tcp::socket::shutdown_both, error);
}

Task<std::string> ReadSocksHost(Tcp::socket& client, char type) {
  if (type == 3)
    co_return co_await ReadBytes(client,
                                 static_cast<unsigned char>((co_await ReadBytes(client, 1))[0]));
  const std::string bytes = co_await ReadBytes(client, type == 1 ? 4 : 16);
  std::array<char, INET6_ADDRSTRLEN> text{};
  co_return inet_ntop(type == 1 ? AF_INET : AF_INET6, bytes.data(), text.data(), text.size());
}

Task<Result<Tcp::socket>> OpenBySocks(Tcp::socket& client, Gate& gate) {
  co_await ReadBytes(client, static_cast<unsigned char>((co_await ReadBytes(client, 1))[0]));
  co_await WriteBytes(client, {5, 0});
  const std::string request = co_await ReadBytes(client, 4);
  const std::string host = co_await ReadSocksHost(client, request[3]);
  const std::string port = co_await ReadBytes(client, 2);
  Result<Tcp::socket> server = Error{ErrorCode::kRefused, "only CONNECT is served"};
  if (request[1] == 1)
    server = co_await gate.Dial(
        host, static_cast<unsigned char>(port[0]) << 8 | static_cast<unsigned char>(port[1]));
  const char status = server ? '\0' : server.error().code == ErrorCode::kRefused ? '\2' : '\4';
  co_await WriteBytes(client, {5, status, 0, 1, 0, 0, 0, 0, 0, 0});
  co_return server;
}

// The host that was judged is the one that the server is told of.
std::string OriginRequest(const std::string& start, const std::string& authority,
                          std::string headers) {
  static const RE2 of_this_hop(
      R"((?im)^(host|proxy-[a-z]+|keep-alive):.*\n|^connection: *keep-alive\r\n)", RE2::Latin1);
  static const RE2 has_connection("(?im)^connection:", RE2::Latin1);
  RE2::GlobalReplace(&headers, of_this_hop, "");
  // A client would send its next request down the same connection, whatever host that is for.
  return Concat(start, "\r\nHost: ", authority, "\r\n",
                RE2::PartialMatch(headers, has_connection) ? "" : "Connection: close\r\n", headers);
}

Task<Result<Tcp::socket>> OpenByHttp(Tcp::socket& client, std::string head, Gate& gate) {
  static const RE2 form(
      R"((?s)([A-Z]+) (http://)?((\[[^\]]*\]|[^:/?\s]*)(?::(\d+))?)([/?]\S*)? (HTTP/1\.[01])\r\n(.*))",
      RE2::Latin1);
  std::string method, scheme, authority, host, port_text, path, version, headers;
  const bool fits = RE2::FullMatch(head, form, &method, &scheme, &authority, &host, &port_text,
                                   &path, &version, &headers);
  const bool tunnels = method == "CONNECT";
  std::uint16_t port = 80;
  Result<Tcp::socket> server =
      Error{ErrorCode::kRefused,
            "This is the sandbox's proxy, which takes CONNECT and http:// addresses."};
  if (fits && tunnels == scheme.empty() &&
      (port_text.empty() || RE2::FullMatch(port_text, "(.*)", &port)))
    server = co_await gate.Dial(host, port);
  if (!server) {
    const std::string& why = server.error().message;
    co_await WriteBytes(
        client,
        Concat("HTTP/1.1 ",
               server.error().code == ErrorCode::kRefused ? "403 Forbidden" : "502 Bad Gateway",
               "\r\nContent-Type: text/plain\r\nConnection: close\r\nContent-Length: ",
               why.size() + 1, "\r\n\r\n", why, "\n"));
  } else if (tunnels) {
    co_await WriteBytes(client, "HTTP/1.1 200 OK\r\n\r\n");
  } else {
    co_await WriteBytes(
        server.value(),
        OriginRequest(Concat(method, path.starts_with('/') ? " " : " /", path, " ", version),
                      authority, headers));
  }
  co_return server;
}

Task<> ServeClient(Tcp::socket client, std::shared_ptr<Gate> gate) {
  const std::string first = co_await ReadBytes(client, 1);
  Result<Tcp::socket> server = Error();
  if (first[0] == 5) {
    server = co_await OpenBySocks(client, *gate);
  } else {
    server = co_await OpenByHttp(client, co_await ReadHead(client, first), *gate);
  }
  if (!server) co_return;
  for (Tcp::socket* each : {&client, &server.value()}) each->set_option(Tcp::no_delay(true));
  std::vector<Task<>> directions;
  directions.push_back(Relay(client, server.value()));
  directions.push_back(Relay(server.value(), client));
  co_await WhenAll(std::move(directions));
}

}  // namespace

Task<> ServeAsProxy(Descriptor listener, std::shared_ptr<Gate> gate) {
  const auto executor = co_await asio::this_coro::executor;
  Tcp::acceptor acceptor(executor, Tcp::v4(), listener.Release());
  std::vector<std::shared_ptr<Job>> clients;
  const absl::Cleanup end_all = [&clients] {
    for (const auto& job : clients) job->Cancel();
  };
  while (true) {
    std::erase_if(clients, [](const auto& job) { return job->done(); });
    boost::system::error_code error = asio::error::no_descriptors;
    if (clients.size() < kProxyConnectionsMax) {
      Tcp::socket client =
          co_await acceptor.async_accept(asio::redirect_error(asio::use_awaitable, error));
      if (!error) clients.push_back(Job::Start(executor, ServeClient(std::move(client), gate)));
    }
    if (error) co_await Clock::System()->Sleep(std::chrono::milliseconds(20));
  }
}

Variables ProxyVariables() {
  const std::string address = Concat("127.0.0.1:", kProxyPort);
  Variables variables{{"HTTP_PROXY", "http://" + address},
                      {"HTTPS_PROXY", "http://" + address},
                      {"ALL_PROXY", "socks5h://" + address},
                      {"NO_PROXY", "localhost,127.0.0.1,::1"}};
  for (const auto& [name, value] : Variables(variables))
    variables[absl::AsciiStrToLower(name)] = value;
  variables["npm_config_proxy"] = variables["npm_config_https_proxy"] = "http://" + address;
  variables["NODE_USE_ENV_PROXY"] = "1";
  return variables;
}

}  // namespace modrail::environments
