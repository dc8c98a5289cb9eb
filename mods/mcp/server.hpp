#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mods/common/workplace.hpp"
#include "platform/process.hpp"
#include "platform/variables.hpp"

namespace modrail::mods::mcp {

// An entry's "oauth". What is left empty is found by asking the server.
struct OAuthOptions {
  std::string client_id;
  std::string client_metadata_url;
  std::string issuer_metadata_url;
  std::string scopes;  // Parted by spaces. They take the place of those that the server names.
  int callback_port = 0;
};

// One entry of "mcpServers", with all that the settings add to it.
struct Server {
  std::string name;
  std::string file;
  std::string plugin;  // Empty unless it is one's.
  Command command;     // For stdio,
  std::string url;     // or else streamable HTTP.
  Variables headers;
  Command headers_helper;  // It prints more of them, if it has arguments.
  std::optional<OAuthOptions> oauth;
  std::filesystem::path logins_file;  // If empty, there can be no login.
  bool withholds_login = false;       // Whether the session is a principal's, who is not lent it.
  Variables env;  // The settings': for a command's environment, or for a proxy and certificates.
  Variables client_keys;                 // See WithholdCredentials.
  bool in_environment = false;           // Whether its command runs where the tools act.
  std::shared_ptr<Workplace> workplace;  // For that, once a session has it.
  std::string session_id;
  std::vector<std::filesystem::path> roots;  // If there are none, it is not offered any.
  bool is_denied = false;                    // Whether a rule denies all its tools.
  // Whether the model must search for its tools. Unless it is set, their number decides.
  std::optional<bool> loads_on_demand;
  std::string content_origin = "external";
  std::chrono::milliseconds start_timeout = std::chrono::seconds(30);
  std::chrono::milliseconds call_timeout = std::chrono::minutes(10);
};

}  // namespace modrail::mods::mcp
