#include "platform/addresses.hpp"

#include <gtest/gtest.h>

namespace modrail::test {
namespace {

// These are only classified. Nothing is dialled.
void ExpectKindOfAddresses(AddressKind kind, std::initializer_list<const char*> addresses) {
  for (const char* each : addresses)
    EXPECT_EQ(KindOfAddress(boost::asio::ip::make_address(each)), kind) << each;
}

TEST(Addresses, EachRangeEndsWhereItShould) {
  ExpectKindOfAddresses(AddressKind::kInternal,
                        {"0.0.0.0", "127.0.0.1", "127.255.255.255", "169.254.0.1", "224.0.0.1",
                         "255.255.255.255", "::", "::1", "fe80::1", "febf::1", "ff02::1"});
  ExpectKindOfAddresses(
      AddressKind::kPrivate,
      {"10.0.0.0", "10.255.255.255", "172.16.0.0", "172.31.255.255", "192.168.0.1", "100.64.0.0",
       "100.127.255.255", "fc00::1", "fdff::1", "fec0::1"});
  ExpectKindOfAddresses(
      AddressKind::kPublic,
      {"9.255.255.255", "11.0.0.0", "126.255.255.255", "128.0.0.0", "172.15.255.255", "172.32.0.0",
       "100.63.255.255", "100.128.0.0", "192.169.0.0", "223.255.255.255", "2001:db8::1"});
}

TEST(Addresses, OneWithinAnotherHasItsOwnKind) {
  ExpectKindOfAddresses(AddressKind::kInternal,
                        {"::ffff:127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::"});
  ExpectKindOfAddresses(AddressKind::kPrivate,
                        {"::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:c0a8:1::"});
  ExpectKindOfAddresses(AddressKind::kPublic, {"::ffff:203.0.113.5", "64:ff9b::203.0.113.5"});
}

}  // namespace
}  // namespace modrail::test
