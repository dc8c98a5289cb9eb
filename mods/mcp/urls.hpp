#pragma once

// The parts of URLs, queries and challenges that a login reads and writes. All of it is pure.

#include <optional>
#include <string>
#include <string_view>

#include "platform/variables.hpp"

namespace modrail::mods::mcp {

struct Url {
  // Nothing unless it is of HTTP or HTTPS, and has no user, space or control character.
  static std::optional<Url> Parse(const std::string& text);

  std::string origin;  // In lower case, and without the scheme's usual port.
  std::string path;    // Without a slash at its end.
  bool is_loopback = false;
};

// All but unreserved characters and those of `kept` become %XX.
std::string PercentEncoded(std::string_view text, std::string_view kept = "");
// Empty values are left out.
std::string FormOf(const Variables& fields);
// The fields after the `?` of a URL.
Variables QueryOf(const std::string& url);
// A parameter of a WWW-Authenticate header; empty if it has none of that name.
std::string ChallengeParameter(const std::string& challenge, std::string_view name);

}  // namespace modrail::mods::mcp
