#pragma once

#include <span>
#include <string>

#include "modrail/base/result.hpp"
#include "rules/hosts.hpp"

namespace modrail::mods::web {

// An address on the web, of a form that rules, hooks and libcurl cannot read in different ways.
struct Url {
  static Result<Url> Parse(const std::string& text);

  std::string text() const;  // To be sent.
  bool has_usual_port() const { return place.port == (scheme == "https" ? 443 : 80); }

  std::string scheme;
  rules::HostAndPort place;  // An IP address is in its one usual spelling.
  std::string path;          // With the query, and escaped.
};

// Whether `text` has one of them, in any case and however it is escaped for a URL.
bool HoldsSecret(const std::string& text, std::span<const std::string> secrets);

}  // namespace modrail::mods::web
