#include "server/target.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include <re2/re2.h>

namespace modrail::server {

std::string Unescaped(const std::string& text) {
  static const RE2 escape("(?s)(.*?)%([[:xdigit:]]{2})", RE2::Latin1);
  re2::StringPiece rest(text);
  std::string plain;
  for (std::string before, digits; RE2::Consume(&rest, escape, &before, &digits);)
    plain += before + absl::HexStringToBytes(digits);
  return plain.append(rest.data(), rest.size());
}

std::optional<std::vector<std::string>> MatchPath(const std::string& pattern,
                                                  const std::string& path) {
  const std::vector<std::string> wanted = absl::StrSplit(pattern, '/');
  const std::vector<std::string> given = absl::StrSplit(path, '/');
  if (wanted.size() != given.size()) return std::nullopt;
  std::vector<std::string> segments;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (wanted[i].starts_with('{') && !given[i].empty())
      segments.push_back(Unescaped(given[i]));
    else if (wanted[i] != given[i])
      return std::nullopt;
  }
  return segments;
}

}  // namespace modrail::server
