#include "mods/mcp/urls.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::mods::mcp {
namespace {

std::string PercentDecoded(const std::string& text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2])) {
      decoded += absl::HexStringToBytes(text.substr(i + 1, 2));
      i += 2;
    } else {
      decoded += text[i] == '+' ? ' ' : text[i];
    }
  }
  return decoded;
}

}  // namespace

std::optional<Url> Url::Parse(const std::string& text) {
  static const RE2 form(
      R"((?i)(https?)://([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?(/[^?#\s\pC]*?)??/*([?#][^\s\pC]*)?)");
  static const RE2 loopback(R"(localhost|127(\.\d+){3}|\[::1\])");
  std::string scheme;
  std::string host;
  std::string port;
  Url url;
  if (!RE2::FullMatch(text, form, &scheme, &host, &port, &url.path)) return std::nullopt;
  absl::AsciiStrToLower(&scheme);
  absl::AsciiStrToLower(&host);
  if (port == (scheme == "https" ? ":443" : ":80")) port.clear();
  url.origin = Concat(scheme, "://", host, port);
  url.is_loopback = RE2::FullMatch(host, loopback);
  return url;
}

std::string PercentEncoded(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    const bool stays = absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_' || c == '~' ||
                       kept.find(c) != std::string_view::npos;
    encoded += stays ? std::string(1, c) : absl::StrFormat("%%%02X", static_cast<unsigned char>(c));
  }
  return encoded;
}

std::string FormOf(const Variables& fields) {
  std::string form;
  for (const auto& [name, value] : fields) {
    if (!value.empty()) form += Concat(form.empty() ? "" : "&", name, "=", PercentEncoded(value));
  }
  return form;
}

Variables QueryOf(const std::string& url) {
  static const RE2 field(R"([?&]([^=&#?]+)=([^&#\s]*))");
  Variables fields;
  re2::StringPiece rest(url);
  for (std::string name, value; RE2::FindAndConsume(&rest, field, &name, &value);)
    fields.emplace(name, PercentDecoded(value));
  return fields;
}

std::string ChallengeParameter(const std::string& challenge, std::string_view name) {
  static const RE2 parameter(R"re(([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))re");
  re2::StringPiece rest(challenge);
  for (std::string key, quoted, bare;
       RE2::FindAndConsume(&rest, parameter, &key, &quoted, &bare);) {
    if (absl::AsciiStrToLower(key) == name) return ValidUtf8(quoted + bare);
  }
  return "";
}

}  // namespace modrail::mods::mcp
