#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "mods/mcp/client.hpp"

namespace modrail::mods::mcp {

// What a server offers: the value of the effect "mcp.tools".
struct Listing {
  static Listing From(const Json& value);

  Json tools;
  std::string instructions;
  // Release 0.1 recorded the tools alone. Its sessions replay with the names that it gave them, and
  // without the approvals that it did not ask for.
  bool is_bare = false;
  Json prompts;
  bool has_resources = false;
  std::optional<bool> loads_on_demand;  // See Server.
  std::string lack;                     // What else could not be listed, and why.
};

// One server, as a session and its subagents share it.
class Connection {
 public:
  explicit Connection(Server server) : client_(std::move(server)) {}

  Client& client() { return client_; }
  const Server& server() const { return client_.server(); }

  // For Listing::From. The server is asked once for each version, even if it fails.
  Task<Result<Json>> List();
  static constexpr std::int64_t kVersionWhileHeld = -1;
  std::int64_t version() const {
    return client_.is_held() ? kVersionWhileHeld : client_.changes() + logins_;
  }
  // Begins a new version if the server was left out for want of a login, which it has now.
  Task<> NoticeLogin();

 private:
  Task<Result<Json>> ListAfresh();

  Client client_;
  Mutex turn_;
  std::optional<Result<Json>> listed_;
  std::int64_t listed_version_ = 0;
  std::int64_t logins_ = 0;
};

// The servers of a session, by name. Get it with SessionInfo::Shared.
class Pool {
 public:
  // The connection to `server`, and whether it is new. A new one is held, and whoever gets it
  // prepares and closes it. The pool keeps none alive.
  std::pair<std::shared_ptr<Connection>, bool> Join(const Server& server);
  // Null if there is no such server.
  std::shared_ptr<Connection> Find(const std::string& name) const;

 private:
  std::map<std::string, std::weak_ptr<Connection>> connections_;
};

// A result of "tools/call", or the failure to get one, as the model gets it from `server`.
ToolResult ResultFrom(const Server& server, const Result<Json>& answer);

}  // namespace modrail::mods::mcp
