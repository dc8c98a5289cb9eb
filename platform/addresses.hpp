#pragma once

// Which network addresses lie on the internet, and which nearer home.

#include <boost/asio/ip/address.hpp>

namespace modrail {

using IpAddress = boost::asio::ip::address;

enum class AddressKind {
  kPublic,
  kPrivate,   // Of a local network.
  kInternal,  // Loopback, link-local or multicast, or one at which a cloud serves credentials.
};

// Pure. An IPv6 address that only stands for an IPv4 one has the kind of that.
AddressKind KindOfAddress(const IpAddress& address);

// The IPv4 address of which `address` is another spelling, or else itself.
IpAddress Unmapped(const IpAddress& address);

// Whether one of this machine's interfaces has it. If that cannot be told, it counts as so.
bool IsOfThisMachine(const IpAddress& address);

}  // namespace modrail
