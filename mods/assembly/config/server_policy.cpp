#include "mods/assembly/config/server_policy.hpp"

#include <absl/strings/ascii.h>

#include <re2/re2.h>

#include "rules/rule.hpp"

namespace modrail::mods::config {
namespace {

struct UrlParts {
  std::string scheme;
  std::string host;
  std::string port;  // Empty for the scheme's own.
  std::string path;
};

// It takes patterns too, which no parser of URLs does.
UrlParts SplitUrl(const std::string& url) {
  static const RE2 form(
      R"((?s)(?:([^:/]*)://)?(?:[^/?#]*@)?(\[[^\]]*\]|[^:/?#]*?)\.?(?::0*([^/?#]*))?([/?#].*)?)");
  UrlParts parts;
  RE2::FullMatch(url, form, &parts.scheme, &parts.host, &parts.port, &parts.path);
  absl::AsciiStrToLower(&parts.scheme);
  absl::AsciiStrToLower(&parts.host);
  if (parts.port == (parts.scheme == "https" ? "443" : "80")) parts.port.clear();
  return parts;
}

// Part by part, so that a `*` in the host cannot reach into the path.
bool FitsUrl(const std::string& pattern, const std::string& url) {
  const UrlParts wanted = SplitUrl(pattern);
  const UrlParts given = SplitUrl(url);
  const bool is_open_ended = wanted.host.ends_with('*') && wanted.port.empty();
  const std::string path = fs::path("/" + given.path).lexically_normal();
  return (wanted.scheme.empty() || rules::FitsWildcard(wanted.scheme, given.scheme)) &&
         rules::FitsWildcard(wanted.host, given.host) &&
         (is_open_ended || rules::FitsWildcard(wanted.port, given.port)) &&
         (wanted.path.empty() || rules::FitsWildcard(wanted.path, path));
}

bool FitsServer(const ServerPattern& pattern, const mcp::Server& server, const std::string& label) {
  if (!pattern.name.empty()) return pattern.name == label || pattern.name == server.name;
  if (!pattern.url.empty()) return !server.url.empty() && FitsUrl(pattern.url, server.url);
  return pattern.command == server.command.arguments;
}

void ReadPatterns(const Node& list, const Variables& env, std::vector<ServerPattern>& into) {
  for (const Node& entry : list.AsGuard().Elements()) {
    ServerPattern pattern{entry.file(), entry["serverName"].String().value_or(""),
                          Expand(entry["serverUrl"].String().value_or(""), env, true)};
    for (const std::string& word : entry["serverCommand"].Strings())
      pattern.command.push_back(Expand(word, env, true));
    const std::array absent{pattern.name.empty(), pattern.url.empty(), pattern.command.empty()};
    if (std::ranges::count(absent, false) == 1) {
      into.push_back(std::move(pattern));
    } else {
      entry.Report(
          R"(must be one of {"serverName": "..."}, {"serverUrl": "..."} and {"serverCommand": [...]})");
    }
  }
}

}  // namespace

void ServerPolicy::Read(const Node& top, bool may_allow, const Variables& env) {
  ReadPatterns(top["deniedMcpServers"], env, denied);
  if (!may_allow || !top["allowedMcpServers"]) return;
  if (!allowed) allowed.emplace();
  ReadPatterns(top["allowedMcpServers"], env, *allowed);
}

std::optional<std::string> ServerPolicy::Forbids(const mcp::Server& server,
                                                 const std::string& label) const {
  for (const ServerPattern& pattern : denied) {
    if (FitsServer(pattern, server, label)) return "deniedMcpServers in " + pattern.file;
  }
  if (!allowed) return std::nullopt;
  // Anyone can choose a name, so it counts only where the list knows no better way.
  const bool names_count = std::ranges::all_of(*allowed, [&](const ServerPattern& pattern) {
    return server.url.empty() ? pattern.command.empty() : pattern.url.empty();
  });
  const bool listed = std::ranges::any_of(*allowed, [&](const ServerPattern& pattern) {
    return (names_count || pattern.name.empty()) && FitsServer(pattern, server, label);
  });
  return listed ? std::nullopt : std::optional<std::string>("allowedMcpServers");
}

}  // namespace modrail::mods::config
