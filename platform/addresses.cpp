#include "platform/addresses.hpp"

#include <ifaddrs.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include <boost/asio/ip/tcp.hpp>
#include <re2/re2.h>

namespace modrail {
namespace {

namespace ip = boost::asio::ip;

// NAT64 and 6to4 carry an IPv4 address within, to which a gateway passes the traffic on.
IpAddress Destination(const IpAddress& address) {
  if (!address.is_v6() || address.to_v6().is_v4_mapped()) return Unmapped(address);
  const auto bytes = address.to_v6().to_bytes();
  const auto begins = [&](std::initializer_list<unsigned char> prefix) {
    return std::equal(prefix.begin(), prefix.end(), bytes.begin());
  };
  if (begins({0x00, 0x64, 0xFF, 0x9B}))
    return ip::address_v4({bytes[12], bytes[13], bytes[14], bytes[15]});
  if (begins({0x20, 0x02})) return ip::address_v4({bytes[2], bytes[3], bytes[4], bytes[5]});
  return address;
}

}  // namespace

AddressKind KindOfAddress(const IpAddress& address) {
  static const RE2 internal(
      R"((0|127|169\.254|192\.0\.0|22[4-9]|2[3-5]\d)\..*|100\.100\.100\.200|168\.63\.129\.16|::.*|fe[89ab].:.*|ff..:.*|fd00:ec2:.*)");
  static const RE2 is_private(
      R"((10|192\.168|172\.(1[6-9]|2\d|3[01])|100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\..*|(f[cd].|fe[c-f]).:.*)");
  const std::string text = Destination(address).to_string();
  if (RE2::FullMatch(text, internal)) return AddressKind::kInternal;
  return RE2::FullMatch(text, is_private) ? AddressKind::kPrivate : AddressKind::kPublic;
}

IpAddress Unmapped(const IpAddress& address) {
  return address.is_v6() && address.to_v6().is_v4_mapped()
             ? IpAddress(make_address_v4(ip::v4_mapped, address.to_v6()))
             : address;
}

bool IsOfThisMachine(const IpAddress& address) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return true;
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> all(first, freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const int family = each->ifa_addr == nullptr ? 0 : each->ifa_addr->sa_family;
    if (family != AF_INET && family != AF_INET6) continue;
    ip::tcp::endpoint own;
    std::memcpy(own.data(), each->ifa_addr,
                family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
    if (own.address() == address) return true;
  }
  return false;
}

}  // namespace modrail
