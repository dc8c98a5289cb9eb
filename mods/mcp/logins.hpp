#pragma once

// The private file that keeps the logins to MCP servers, by each server's URL. Processes share it.

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "modrail/base/fields.hpp"
#include "modrail/base/result.hpp"
#include "modrail/base/task.hpp"
#include "platform/files.hpp"

namespace modrail::mods::mcp {

struct Login {
  // What the server last asked for.
  bool is_refused = false;  // Whether it turned down these tokens, or the lack of any.
  std::string resource_metadata_url;
  std::string wanted_scope;  // For the next login.

  // With whom the tokens are renewed.
  std::string issuer;
  std::string token_endpoint;
  std::string revocation_endpoint;
  std::string resource;
  std::string client_id;
  std::string client_secret;
  std::string client_authentication;  // As in "client_secret_basic".

  std::string scope;
  std::string access_token;
  std::string refresh_token;
  std::int64_t renew_at_ms = 0;  // A little before the access token expires; 0 if that is unknown.

  MODRAIL_FIELDS(Login, is_refused, resource_metadata_url, wanted_scope, issuer, token_endpoint,
                 revocation_endpoint, resource, client_id, client_secret, client_authentication,
                 scope, access_token, refresh_token, renew_at_ms)
};

using Logins = std::map<std::string, Login>;

// Where the file is, beneath modrail's folder of state. Empty if that is.
std::filesystem::path LoginsFile(const std::filesystem::path& state);

// These two block, and need no lock. A missing file has no logins.
Result<Logins> ReadLogins(const std::filesystem::path& file);
std::vector<std::string> SecretsOfLogins(const std::filesystem::path& file);

// The login to one server, which no other process changes while this lives. A refresh token may be
// good for one use only, so it is read, used and replaced under one lock.
class LockedLogin {
 public:
  // Waits for whoever has the lock, for a minute at most.
  static Task<Result<LockedLogin>> Take(std::filesystem::path file, std::string url);

  Login& login() { return logins_[url_]; }
  // Stores it durably. One that was emptied is removed.
  Task<Result<void>> Save();

 private:
  Descriptor lock_;
  std::filesystem::path file_;
  std::string url_;
  Logins logins_;
};

}  // namespace modrail::mods::mcp
