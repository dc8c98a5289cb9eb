#include "modrail/base/digest.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>
// EVP would bring every algorithm of OpenSSL into the static executor.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <xxhash.h>

#include <array>
#include <random>

namespace modrail {
namespace {

class Hasher {
 public:
  Hasher() { SHA256_Init(&context_); }

  void Add(std::string_view bytes) { SHA256_Update(&context_, bytes.data(), bytes.size()); }

  std::string Hex(std::size_t bytes) {
    std::array<unsigned char, 32> sum{};
    SHA256_Final(sum.data(), &context_);
    return absl::BytesToHexString({reinterpret_cast<const char*>(sum.data()), bytes});
  }

 private:
  SHA256_CTX context_{};
};

}  // namespace

std::string Sha256(std::initializer_list<std::string_view> parts) {
  Hasher hasher;
  for (const std::string_view part : parts) hasher.Add(part);
  return hasher.Hex(32);
}

std::string Sha1(std::initializer_list<std::string_view> parts) {
  SHA_CTX context{};
  SHA1_Init(&context);
  for (const std::string_view part : parts) SHA1_Update(&context, part.data(), part.size());
  std::array<unsigned char, SHA_DIGEST_LENGTH> sum{};
  SHA1_Final(sum.data(), &context);
  return absl::BytesToHexString({reinterpret_cast<const char*>(sum.data()), sum.size()});
}

std::string ShortDigest(std::initializer_list<std::string_view> parts) {
  Hasher hasher;
  for (const std::string_view part : parts) {
    hasher.Add(std::to_string(part.size()) + ":");
    hasher.Add(part);
  }
  return hasher.Hex(8);
}

std::uint64_t QuickDigest(std::initializer_list<std::string_view> parts) {
  std::uint64_t digest = 0;
  for (const std::string_view part : parts)
    digest = XXH3_64bits_withSeed(part.data(), part.size(), digest);
  return digest;
}

std::string RandomToken() {
  std::random_device device("/dev/urandom");
  return absl::StrFormat("%08x%08x%08x%08x", device(), device(), device(), device());
}

}  // namespace modrail
