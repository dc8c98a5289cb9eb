#include "platform/http_environment.hpp"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <vector>

#include <re2/re2.h>

namespace modrail {
namespace {

// `names` are spellings of one variable. Any of them in the settings, even an empty one, hides all
// of them in the process.
std::string FirstSpelling(const Variables& env, std::initializer_list<const char*> names) {
  const bool in_settings =
      std::ranges::any_of(names, [&](const char* name) { return env.contains(name); });
  for (const char* name : names) {
    std::string value = !in_settings         ? ProcessVariable(name)
                        : env.contains(name) ? env.at(name)
                                             : "";
    absl::StripAsciiWhitespace(&value);
    if (!value.empty()) return value;
  }
  return "";
}

// People also write "*.example.com" and "example.com:8080", which libcurl does not know.
std::string ProxyExceptions(const std::string& list, const std::string& port) {
  static const RE2 with_port(R"(([^:]+|\[.*\]):(\d+))");
  std::vector<std::string> hosts;
  const std::vector<std::string> entries =
      absl::StrSplit(list, absl::ByAnyChar(", \t"), absl::SkipEmpty());
  for (const std::string& entry : entries) {
    if (entry == "*") return entry;
    std::string host = entry;
    if (std::string only; RE2::FullMatch(entry, with_port, &host, &only) && only != port) continue;
    std::erase_if(host, [](char c) { return c == '*' || c == '[' || c == ']'; });
    hosts.push_back(std::move(host));
  }
  return absl::StrJoin(hosts, ",");
}

}  // namespace

ProxyChoice ChooseProxy(const Variables& env, const UrlOrigin& target) {
  const std::string plain = FirstSpelling(env, {"http_proxy", "HTTP_PROXY"});
  std::string url =
      target.scheme == "https" ? FirstSpelling(env, {"https_proxy", "HTTPS_PROXY"}) : plain;
  if (url.empty()) url = FirstSpelling(env, {"all_proxy", "ALL_PROXY"});
  // Who names only this one expects all traffic to take it, as it does in Claude Code.
  if (url.empty()) url = plain;
  return {url, ProxyExceptions(FirstSpelling(env, {"no_proxy", "NO_PROXY"}), target.port)};
}

std::string ProxyFor(const Variables& env, const UrlOrigin& target) {
  static const RE2 loopback(R"(localhost|127\.[\d.]+|::1)");
  const ProxyChoice choice = ChooseProxy(env, target);
  const std::vector<std::string> exceptions =
      absl::StrSplit(choice.exceptions, ',', absl::SkipEmpty());
  const auto covers = [&](const std::string& each) {
    return each == "*" || ("." + target.host).ends_with(each.starts_with('.') ? each : "." + each);
  };
  return RE2::FullMatch(target.host, loopback) || std::ranges::any_of(exceptions, covers)
             ? ""
             : choice.url;
}

Certificates ChooseCertificates(const Variables& env) {
  return {FirstSpelling(env, {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}),
          FirstSpelling(env, {"SSL_CERT_DIR"}),
          FirstSpelling(env, {"NODE_EXTRA_CA_CERTS"}),
          FirstSpelling(env, {"CLAUDE_CODE_CLIENT_CERT"}),
          FirstSpelling(env, {"CLAUDE_CODE_CLIENT_KEY"}),
          FirstSpelling(env, {"CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"})};
}

}  // namespace modrail
