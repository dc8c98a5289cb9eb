#include "mods/web/url.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "platform/addresses.hpp"

namespace modrail::mods::web {
namespace {

constexpr std::size_t kUrlBytesMax = 8000;

Error BadUrl(std::string_view why) {
  return {ErrorCode::kInvalidArgument, Concat("the URL ", why)};
}

// Resolvers also take 2130706433 and 0x7f.1 for addresses, which no rule would know again.
bool IsPlainHost(const std::string& host) {
  static const RE2 numeric(R"(.*:.*|(.*\.)?(\d+|0x[0-9a-f]*))");
  if (!RE2::FullMatch(host, numeric)) return host.find('*') == std::string::npos;
  boost::system::error_code is_none;
  const IpAddress address = boost::asio::ip::make_address(host, is_none);
  return !is_none && Unmapped(address).to_string() == host;
}

std::string EscapedPath(const std::string& path) {
  std::string escaped = path.starts_with('/') ? "" : "/";
  for (const char c : path)
    escaped += absl::ascii_isgraph(c) ? std::string(1, c)
                                      : absl::StrFormat("%%%02X", static_cast<unsigned char>(c));
  return escaped;
}

std::string Unescaped(const std::string& text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_escape = text[at] == '%' && at + 2 < text.size() &&
                           absl::ascii_isxdigit(text[at + 1]) && absl::ascii_isxdigit(text[at + 2]);
    bytes += is_escape ? absl::HexStringToBytes(text.substr(at + 1, 2)) : text.substr(at, 1);
    if (is_escape) at += 2;
  }
  return bytes;
}

}  // namespace

Result<Url> Url::Parse(const std::string& text) {
  static const RE2 form(R"((?is)(https?)://([^/?#]*)([^#]*)(?:#.*)?)");
  if (text.size() > kUrlBytesMax) return BadUrl(Concat("is longer than ", kUrlBytesMax, " bytes"));
  std::string scheme;
  std::string authority;
  std::string path;
  if (!RE2::FullMatch(text, form, &scheme, &authority, &path))
    return BadUrl("must begin with http:// or https://");
  if (authority.find('@') != std::string::npos)
    return BadUrl("must not hold a user's name or a password");
  const auto place = rules::ParseHost(authority);
  if (!place || !IsPlainHost(place->host) ||
      (place->host.find(':') != std::string::npos) != authority.starts_with('['))
    return BadUrl(
        "needs a host's name in ASCII (xn--... for others), or an IP address in its usual form");
  Url url{absl::AsciiStrToLower(scheme), *place, EscapedPath(path)};
  if (url.place.port == 0) url.place.port = url.scheme == "https" ? 443 : 80;
  return url;
}

std::string Url::text() const {
  const bool is_v6 = place.host.find(':') != std::string::npos;
  return Concat(scheme, "://", is_v6 ? Concat("[", place.host, "]") : place.host,
                has_usual_port() ? "" : Concat(":", place.port), path);
}

bool HoldsSecret(const std::string& text, std::span<const std::string> secrets) {
  const std::string once = Unescaped(text);
  const std::string forms = absl::AsciiStrToLower(Concat(text, " ", once, " ", Unescaped(once)));
  return std::ranges::any_of(secrets, [&](const std::string& secret) {
    return !IsPlaceholder(secret) && forms.find(absl::AsciiStrToLower(secret)) != std::string::npos;
  });
}

}  // namespace modrail::mods::web
