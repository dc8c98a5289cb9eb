#pragma once

// A configuration's MCP servers, outside any session. See docs/mcp.md.

#include "modrail/mods/configuration.hpp"

namespace modrail::mods {

// It is for one thread, and must outlive its tasks. It does not ask whether the project is trusted.
class McpServers {
 public:
  using Tell = std::function<void(const std::string&)>;

  // All of them, or the one called `name`.
  explicit McpServers(const Configuration& configuration, const std::string& name = "");

  bool empty() const;
  // Open a session with this mod before the tasks below. It keeps from the servers' commands the
  // credentials that a session would.
  Mod Preparer() const;

  // Starts or asks each, and gives {name, file, status, message, tools, prompts, resources}.
  Task<std::vector<Json>> Describe() const;
  // These two are for the first server. `show` is given the address that the person must open. It
  // waits for the browser's redirect, or for that address on stdin.
  Task<Result<void>> LogIn(Tell show, Tell warn) const;
  // Says whether there was a login.
  Task<Result<bool>> LogOut(Tell warn) const;

  // Adds what is known of the logins, without a request.
  void CheckLogins(std::vector<ActiveEntry>& active, std::vector<Problem>& problems) const;

 private:
  std::shared_ptr<std::vector<mcp::Server>> servers_;
  std::vector<std::string> secrets_;
};

}  // namespace modrail::mods
