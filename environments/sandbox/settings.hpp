#pragma once

#include <filesystem>
#include <set>

#include "environments/protocol.hpp"
#include "rules/hosts.hpp"
#include "rules/rule.hpp"

namespace modrail::environments {

// Beyond these, commands read all that the user can, and write nothing. All paths are absolute.
struct SandboxSettings {
  using Paths = std::vector<std::filesystem::path>;

  std::filesystem::path root;
  std::filesystem::path home;
  std::filesystem::path folder;  // The session's own, for its scratch folder and its /tmp.

  Paths writable;  // Beside `root`. Naming a protected path here lifts its protection.
  Paths hidden;
  Paths readable;                  // Within what is hidden. Of the three, the narrowest holds.
  Paths read_only;                 // With all beneath them. They cannot be made either.
  Paths reserved;                  // The same, where even a moment's existence could do harm.
  std::vector<rules::Rule> rules;  // On paths. One on Read hides, and one on Edit protects.
  bool shares_repository = true;   // Whether git may write a repository that lies outside `root`.

  rules::HostRules hosts;
  bool approves_own_addresses = true;  // Whether a host that was approved may be a private address.
  std::optional<int> http_proxy_port;  // Of the user's own proxies, on loopback.
  std::optional<int> socks_proxy_port;
  Variables env;  // The settings', which may name a proxy.

  std::set<std::string> hidden_variables;
  bool allows_unix_sockets = false;
  bool keeps_host_proc = false;
  bool may_be_left = true;
  Limits limits;
};

// Where programs usually keep the user's credentials.
SandboxSettings::Paths UsualCredentials(const std::filesystem::path& home);

}  // namespace modrail::environments
