#pragma once

// Finds who issues the tokens of an MCP server.

#include <string>

#include "modrail/base/json.hpp"
#include "mods/mcp/logins.hpp"
#include "mods/mcp/server.hpp"
#include "platform/http.hpp"

namespace modrail::mods::mcp {

struct Issuer {
  Json metadata;         // Its endpoints are safe to ask.
  std::string resource;  // The server's name there.
  std::string scopes;    // All that the server knows.
};

// `last` has what the server said when it refused a request.
Task<Result<Issuer>> FindIssuer(Server server, Login last);

struct JsonAnswer {
  long status = 0;
  Json body;  // Null unless it is an object.
};
// With the limits on time and size that suit a login.
Task<Result<JsonAnswer>> FetchJson(Variables env, HttpRequest request);

}  // namespace modrail::mods::mcp
