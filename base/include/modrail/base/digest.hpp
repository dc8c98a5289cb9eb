#pragma once

// These are pure, and any thread may call them.

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace modrail {

// SHA-256 of the joined `parts`, as 64 hexadecimal digits.
std::string Sha256(std::initializer_list<std::string_view> parts);

// Internal. The same by SHA-1, in 40 digits, since git names content by that.
std::string Sha1(std::initializer_list<std::string_view> parts);

// 16 hexadecimal digits over `parts` and their boundaries. It detects change, not forgery.
std::string ShortDigest(std::initializer_list<std::string_view> parts);

// Internal. The same at a twentieth of the cost, by XXH3. It does not hide a short text.
std::uint64_t QuickDigest(std::initializer_list<std::string_view> parts);

// 32 hexadecimal digits that cannot be guessed.
std::string RandomToken();

}  // namespace modrail
