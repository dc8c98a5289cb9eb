#pragma once

// The requests of OAuth, as MCP asks for them. Nothing here is stored, and no error holds a token.

#include <string>

#include "modrail/base/json.hpp"
#include "mods/mcp/logins.hpp"
#include "mods/mcp/server.hpp"

namespace modrail::mods::mcp {

// A login that waits for its person.
struct Authorization {
  std::string url;  // For their browser.
  std::string state;
  std::string verifier;
  std::string redirect_uri;
  bool promises_issuer = false;  // Whether the redirect must name it.
  Login login;                   // Without tokens.
};

// Finds the server's issuer, and registers there unless the entry names a client. `last` has what
// the server asked for, and the scopes to keep. Each login registers afresh, since an issuer may
// have dropped an earlier client, or hold it to another port.
Task<Result<Authorization>> BeginLogin(Server server, Login last, std::string redirect_uri,
                                       std::string client_secret);
// `redirect` has the fields of the query that the browser was sent to.
Task<Result<Login>> FinishLogin(Server server, Authorization begun, Variables redirect);
// Fails with kAuthenticationFailed if the issuer turns the refresh token down for good.
Task<Result<Login>> RenewLogin(Server server, Login login);
// Tells the issuer to forget the tokens, if it has a place for that.
Task<Result<void>> RevokeLogin(Server server, Login login);

// The scopes of both, each once.
std::string JoinScopes(const std::string& left, const std::string& right);

}  // namespace modrail::mods::mcp
