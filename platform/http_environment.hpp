#pragma once

// What environment variables say about HTTP requests: the proxy, and the certificates. In each
// function `env` is the settings' `env`, which goes before the variables of the process.

#include <string>

#include "platform/variables.hpp"

namespace modrail {

struct UrlOrigin {
  std::string scheme;
  std::string host;
  std::string port;
  bool operator==(const UrlOrigin&) const = default;
};

struct ProxyChoice {
  std::string url;         // Empty for none.
  std::string exceptions;  // The hosts that are reached directly, as libcurl takes them.
};

ProxyChoice ChooseProxy(const Variables& env, const UrlOrigin& target);

// The same for a caller that must know whether one is used: its URL, or nothing. This machine is
// always reached directly.
std::string ProxyFor(const Variables& env, const UrlOrigin& target);

// An empty member leaves libcurl's default.
struct Certificates {
  std::string authorities_file;
  std::string authorities_folder;
  std::string extra_authorities_file;  // Trusted beside the others.
  std::string client_file;
  std::string client_key_file;
  std::string client_key_passphrase;
};

Certificates ChooseCertificates(const Variables& env);

}  // namespace modrail
