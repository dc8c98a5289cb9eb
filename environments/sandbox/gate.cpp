#include "environments/sandbox/gate.hpp"

#include <absl/strings/escaping.h>

#include <boost/asio/connect.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>
#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "platform/addresses.hpp"
#include "platform/http_environment.hpp"

namespace modrail::environments {
namespace {

using Address = asio::ip::address;

std::string Authority(const rules::HostAndPort& target) {
  const bool is_v6 = target.host.find(':') != std::string::npos;
  return Concat(is_v6 ? "[" : "", target.host, is_v6 ? "]:" : ":", target.port);
}

Task<std::vector<Tcp::endpoint>> Resolve(std::string host, std::string port) {
  Tcp::resolver resolver(co_await asio::this_coro::executor);
  const auto found = co_await resolver.async_resolve(host, port, Tcp::resolver::numeric_service,
                                                     asio::use_awaitable);
  co_return std::vector<Tcp::endpoint>(found.begin(), found.end());
}

Task<Tcp::socket> ConnectTo(std::vector<Tcp::endpoint> endpoints) {
  Tcp::socket socket(co_await asio::this_coro::executor);
  co_await asio::async_connect(socket, endpoints, asio::use_awaitable);
  co_return socket;
}

std::string PercentDecoded(const std::string& text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_escape = text[i] == '%' && i + 2 < text.size();
    bytes += is_escape ? absl::HexStringToBytes(text.substr(i + 1, 2)) : text.substr(i, 1);
    if (is_escape) i += 2;
  }
  return bytes;
}

Task<bool> TunnelBySocks(Tcp::socket& socket, const rules::HostAndPort& target) {
  co_await WriteBytes(socket, {5, 1, 0});
  if (co_await ReadBytes(socket, 2) != std::string{5, 0}) co_return false;
  co_await WriteBytes(
      socket, std::string{5, 1, 0, 3, static_cast<char>(target.host.size())} + target.host +
                  std::string{static_cast<char>(target.port >> 8), static_cast<char>(target.port)});
  const std::string reply = co_await ReadBytes(socket, 5);
  co_await ReadBytes(socket, 2 + (reply[3] == 1   ? 3
                                  : reply[3] == 4 ? 15
                                                  : static_cast<unsigned char>(reply[4])));
  co_return reply[1] == 0;
}

// Always by a tunnel, so that a second request on the connection cannot name another host.
Task<Result<Tcp::socket>> DialThrough(std::string proxy, rules::HostAndPort target) {
  static const RE2 form(R"((?:(http|socks5h?)://)?(?:([^/]*)@)?\[?([^/@\[\]]+?)\]?(?::(\d+))?/?)");
  static const RE2 is_open(R"(^HTTP/1\.. 2)");
  std::string scheme;
  std::string user;
  std::string host;
  std::string port;
  if (!RE2::FullMatch(proxy, form, &scheme, &user, &host, &port))
    co_return Error{ErrorCode::kNetwork, "the runner's own proxy is neither http:// nor socks5://"};
  Tcp::socket socket = co_await ConnectTo(co_await Resolve(host, port.empty() ? "1080" : port));
  if (scheme.starts_with("socks")) {
    if (co_await TunnelBySocks(socket, target)) co_return socket;
  } else {
    const std::string credential = user.empty()
                                       ? ""
                                       : Concat("Proxy-Authorization: Basic ",
                                                absl::Base64Escape(PercentDecoded(user)), "\r\n");
    co_await WriteBytes(socket, Concat("CONNECT ", Authority(target), " HTTP/1.1\r\nHost: ",
                                       Authority(target), "\r\n", credential, "\r\n"));
    if (RE2::PartialMatch(co_await ReadHead(socket), is_open)) co_return socket;
  }
  co_return Error{ErrorCode::kNetwork, "the runner's own proxy has refused it"};
}

}  // namespace

Task<std::string> ReadBytes(Tcp::socket& socket, std::size_t count) {
  std::string bytes(count, '\0');
  co_await asio::async_read(socket, asio::buffer(bytes), asio::use_awaitable);
  co_return bytes;
}

Task<std::string> ReadHead(Tcp::socket& socket, std::string begun) {
  constexpr std::size_t kHeadBytesMax = 64 * 1024;
  constexpr std::string_view kEnd = "\r\n\r\n";
  std::string head = std::move(begun);
  for (std::string ahead(4096, '\0'); !head.ends_with(kEnd);) {
    if (head.size() > kHeadBytesMax) throw boost::system::system_error(asio::error::message_size);
    const std::size_t count = co_await socket.async_receive(
        asio::buffer(ahead), Tcp::socket::message_peek, asio::use_awaitable);
    const std::size_t end = (head + ahead.substr(0, count))
                                .find(kEnd, head.size() - std::min(head.size(), kEnd.size()));
    head += co_await ReadBytes(socket,
                               end == std::string::npos ? count : end + kEnd.size() - head.size());
  }
  co_return head;
}

Task<> WriteBytes(Tcp::socket& socket, std::string bytes) {
  co_await asio::async_write(socket, asio::buffer(bytes), asio::use_awaitable);
}

void Gate::Approve(const std::vector<std::string>& hosts) {
  for (const std::string& host : hosts) {
    if (!hosts_.is_closed && std::ranges::count(approved_, host) == 0) approved_.push_back(host);
  }
}

std::vector<std::string> Gate::TakeRefusals() {
  const auto refusals = std::exchange(refusals_, {});
  return {refusals.begin(), refusals.end()};
}

Error Gate::Refuse(const rules::HostAndPort& target, std::string_view why) {
  constexpr std::size_t kRefusalsMax = 10;
  std::string sentence =
      Concat("The sandbox refused a connection to ", Authority(target), ": ", why);
  if (refusals_.size() < kRefusalsMax) refusals_.insert(sentence);
  return {ErrorCode::kRefused, std::move(sentence)};
}

std::optional<std::string> Gate::WhyUnlisted(const rules::HostAndPort& target) const {
  if (rules::ListsHost(hosts_.denied, target)) return "its settings deny that host.";
  if (rules::ListsHost(hosts_.allowed, target) || rules::ListsHost(approved_, target))
    return std::nullopt;
  if (hosts_.is_closed) return "its settings allow only their own hosts.";
  return Concat("that host is not allowed. To ask the user, run the command again with ",
                rules::kMoreHostsKey, ": [\"", target.host, "\"].");
}

// A name may lead anywhere, so it takes an entry that spells an address out to reach this machine.
bool Gate::MayReach(const rules::HostAndPort& target, const Address& address) const {
  const rules::HostAndPort spelled{address.to_string(), target.port};
  const auto lists = [&](std::vector<std::string> entries, const rules::HostAndPort& wanted) {
    std::erase_if(entries,
                  [](const std::string& entry) { return rules::ParseHost(entry)->host == "*"; });
    return rules::ListsHost(entries, wanted);
  };
  const auto names = [&](const rules::HostAndPort& wanted) {
    return lists(hosts_.allowed, wanted) || (approves_own_addresses_ && lists(approved_, wanted));
  };
  if (rules::ListsHost(hosts_.denied, spelled)) return false;
  const AddressKind kind = KindOfAddress(address);
  if (kind == AddressKind::kInternal || IsOfThisMachine(address))
    return names(spelled) || (target.host == "localhost" && address.is_loopback() && names(target));
  return kind == AddressKind::kPublic || names(spelled) || names(target);
}

// Empty for none.
std::string Gate::UpstreamFor(const rules::HostAndPort& target) const {
  if (http_proxy_port_) return Concat("http://127.0.0.1:", *http_proxy_port_);
  if (socks_proxy_port_) return Concat("socks5://127.0.0.1:", *socks_proxy_port_);
  return ProxyFor(env_, {target.port == 80 ? "http" : "https", target.host, Concat(target.port)});
}

Task<Result<Tcp::socket>> Gate::Dial(std::string host, std::uint16_t port) {
  constexpr const char* kLeadsInside =
      "it leads to this machine or a private network, and its address is not listed.";
  auto target = rules::ParseHost(host);
  if (!target || target->port != 0 || port == 0 || target->host.find('*') != std::string::npos)
    co_return Refuse({absl::CEscape(Abbreviate(host, 100)), port}, "that is no host's name.");
  target->port = port;
  if (const auto why = WhyUnlisted(*target)) co_return Refuse(*target, *why);
  try {
    boost::system::error_code is_name;
    const Address literal = asio::ip::make_address(target->host, is_name);
    if (!is_name && !MayReach(*target, Unmapped(literal))) co_return Refuse(*target, kLeadsInside);
    if (std::string proxy = UpstreamFor(*target); !proxy.empty())
      co_return co_await DialThrough(std::move(proxy), *target);
    // The addresses that were checked are the ones that are dialled.
    std::vector<Tcp::endpoint> endpoints = co_await Resolve(target->host, Concat(port));
    std::erase_if(endpoints, [&](const Tcp::endpoint& each) {
      return !MayReach(*target, Unmapped(each.address()));
    });
    if (endpoints.empty()) co_return Refuse(*target, kLeadsInside);
    co_return co_await ConnectTo(std::move(endpoints));
  } catch (const boost::system::system_error& error) {
    if (IsCancellation(std::current_exception())) throw;
    co_return Error{ErrorCode::kNetwork,
                    Concat("cannot reach ", Authority(*target), ": ", error.code().message())};
  }
}

}  // namespace modrail::environments
