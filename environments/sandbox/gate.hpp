#pragma once

#include <boost/asio/ip/tcp.hpp>

#include "environments/sandbox/settings.hpp"

namespace modrail::environments {

using Tcp = asio::ip::tcp;

// Decides which hosts a sandbox's commands reach, and dials them. It lives on one executor.
class Gate {
 public:
  explicit Gate(const SandboxSettings& settings)
      : hosts_(settings.hosts),
        approves_own_addresses_(settings.approves_own_addresses),
        http_proxy_port_(settings.http_proxy_port),
        socks_proxy_port_(settings.socks_proxy_port),
        env_(settings.env) {}

  void Approve(const std::vector<std::string>& hosts);

  // `host` is as a command sent it. A refusal is kRefused, and is kept for TakeRefusals.
  Task<Result<Tcp::socket>> Dial(std::string host, std::uint16_t port);

  // A sentence for each host that was refused since the last call.
  std::vector<std::string> TakeRefusals();

 private:
  Error Refuse(const rules::HostAndPort& target, std::string_view why);
  std::optional<std::string> WhyUnlisted(const rules::HostAndPort& target) const;
  bool MayReach(const rules::HostAndPort& target, const asio::ip::address& address) const;
  std::string UpstreamFor(const rules::HostAndPort& target) const;

  rules::HostRules hosts_;
  std::vector<std::string> approved_;
  bool approves_own_addresses_;
  std::optional<int> http_proxy_port_;
  std::optional<int> socks_proxy_port_;
  Variables env_;
  std::set<std::string> refusals_;
};

// The next `count` bytes. It throws if the other side has gone.
Task<std::string> ReadBytes(Tcp::socket& socket, std::size_t count);
// Up to and with the empty line that ends the head of an HTTP message, and nothing after it.
Task<std::string> ReadHead(Tcp::socket& socket, std::string begun = "");
Task<> WriteBytes(Tcp::socket& socket, std::string bytes);

}  // namespace modrail::environments
