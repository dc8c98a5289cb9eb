#include "rules/hosts.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::rules {

std::optional<HostAndPort> ParseHost(std::string_view entry) {
  static const RE2 named(R"(([a-z0-9_*-]+(?:\.[a-z0-9_*-]+)*)\.?(?::(\d{1,5}))?)");
  static const RE2 bracketed(R"(\[([0-9a-f:.]+)\](?::(\d{1,5}))?)");
  static const RE2 bare_address(R"(([0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)())");
  constexpr std::size_t kEntryBytesMax = 260;
  const std::string text = absl::AsciiStrToLower(std::string(entry));
  std::string host;
  std::string port;
  const auto fits = [&](const RE2* form) { return RE2::FullMatch(text, *form, &host, &port); };
  if (text.size() > kEntryBytesMax ||
      !std::ranges::any_of(std::array{&named, &bracketed, &bare_address}, fits))
    return std::nullopt;
  int number = 0;
  if (!port.empty() && (!absl::SimpleAtoi(port, &number) || number < 1 || number > UINT16_MAX))
    return std::nullopt;
  return HostAndPort{host, static_cast<std::uint16_t>(number)};
}

bool FitsHost(const std::string& pattern, const std::string& host) {
  if (pattern == "*") return true;
  const bool any_depth = pattern.starts_with("*.");
  std::string rest = pattern.substr(any_depth ? 2 : 0);
  if (rest.ends_with('.')) rest.pop_back();
  const std::string regex = absl::StrReplaceAll(RE2::QuoteMeta(rest), {{"\\*", "[^.]*"}});
  return RE2::FullMatch(host, RE2(Concat("(?i)", any_depth ? ".+\\." : "", regex), RE2::Quiet));
}

bool ListsHost(const std::vector<std::string>& entries, const HostAndPort& wanted) {
  return std::ranges::any_of(entries, [&](const std::string& text) {
    const auto entry = ParseHost(text);
    return entry && (entry->port == 0 || entry->port == wanted.port) &&
           (entry->host == wanted.host ||
            (entry->host.find('*') != std::string::npos && FitsHost(entry->host, wanted.host)));
  });
}

}  // namespace modrail::rules
