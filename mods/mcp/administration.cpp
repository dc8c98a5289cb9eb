// What `modrail mcp` and `check` do with servers.

#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "modrail/mods/mcp_servers.hpp"
#include "mods/common/credentials.hpp"
#include "mods/mcp/authorizer.hpp"
#include "mods/mcp/oauth.hpp"
#include "mods/mcp/pool.hpp"
#include "mods/mcp/redirect.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods {
namespace {

// Starts the server, asks what it offers, and ends it.
Task<Result<Json>> AskMcpServer(mcp::Server server) {
  mcp::Connection connection(std::move(server));
  Result<Json> listed = co_await connection.List();
  co_await connection.client().Close();
  co_return listed;
}

Task<> DescribeMcpServer(const mcp::Server& server, const std::vector<std::string>& secrets,
                         Json& row) {
  row = {{"name", server.name},
         {"file", server.file},
         {"tools", Json::array()},
         {"prompts", Json::array()}};
  if (server.in_environment) {
    row.update({{"status", "not_started"}, {"message", "it runs only in a session's environment"}});
    co_return;
  }
  const Result<Json> listed = co_await AskMcpServer(server);
  if (!listed) {
    const std::string& message = listed.error().message;
    row.update({{"status", message.ends_with(mcp::LoginCommand(server)) ? "needs_login" : "failed"},
                {"message", MaskSecrets(message, secrets)}});
    co_return;
  }
  const mcp::Listing listing = mcp::Listing::From(listed.value());
  row.update({{"status", "connected"}, {"resources", listing.has_resources}});
  for (const auto& [key, list] :
       {std::pair{"tools", &listing.tools}, {"prompts", &listing.prompts}}) {
    for (const Json& each : *list) row[key].push_back(rules::ToolName(server.name, each["name"]));
  }
}

Task<Result<void>> LogInToMcpServer(const mcp::Server& server, const McpServers::Tell& show,
                                    const McpServers::Tell& warn) {
  if (mcp::HasOwnToken(server))
    co_return Error{ErrorCode::kInvalidArgument,
                    R"(its "headers" have an Authorization, which would be sent instead)"};
  // Its refusal says where to log in, and for what. That is noted in the file.
  const Result<Json> listed = co_await AskMcpServer(server);
  if (!listed && listed.error().code == ErrorCode::kNetwork) warn(listed.error().message);
  BOOST_OUTCOME_CO_TRY(mcp::Logins before, mcp::ReadLogins(server.logins_file));
  BOOST_OUTCOME_CO_TRY(const auto listener,
                       mcp::RedirectListener::Open(server.oauth ? server.oauth->callback_port : 0));
  BOOST_OUTCOME_CO_TRY(mcp::Authorization begun,
                       co_await mcp::BeginLogin(server, before[server.url], listener.uri(),
                                                ProcessVariable("MCP_CLIENT_SECRET")));
  show(begun.url);
  BOOST_OUTCOME_CO_TRY(Variables redirect, listener.Await(begun.state));
  BOOST_OUTCOME_CO_TRY(mcp::Login login,
                       co_await mcp::FinishLogin(server, std::move(begun), std::move(redirect)));
  BOOST_OUTCOME_CO_TRY(auto locked,
                       co_await mcp::LockedLogin::Take(server.logins_file, server.url));
  locked.login() = std::move(login);
  co_return co_await locked.Save();
}

// Says whether there was a login.
Task<Result<bool>> LogOutOfMcpServer(const mcp::Server& server, const McpServers::Tell& warn) {
  BOOST_OUTCOME_CO_TRY(auto locked,
                       co_await mcp::LockedLogin::Take(server.logins_file, server.url));
  const mcp::Login login = std::exchange(locked.login(), {});
  locked.login().is_refused = login.is_refused || !login.access_token.empty();
  BOOST_OUTCOME_CO_TRY(co_await locked.Save());
  if (const Result<void> revoked = co_await mcp::RevokeLogin(server, login); !revoked)
    warn("the tokens are removed here, but their issuer did not revoke them: " +
         revoked.error().message);
  co_return !login.access_token.empty();
}

Error WhyNoLogin(const mcp::Server& server) {
  return {ErrorCode::kInvalidArgument, server.name + " is started by a command, and has no login"};
}

}  // namespace

McpServers::McpServers(const Configuration& configuration, const std::string& name)
    : servers_(std::make_shared<std::vector<mcp::Server>>(configuration.servers())),
      secrets_(configuration.Secrets()) {
  std::erase_if(*servers_,
                [&](const mcp::Server& each) { return !name.empty() && each.name != name; });
}

bool McpServers::empty() const { return servers_->empty(); }

Mod McpServers::Preparer() const {
  const auto prepare = [servers = servers_](Host& host, const SessionOpen&,
                                            Next<SessionOpen>) -> Task<Observed> {
    for (mcp::Server& server : *servers) {
      for (Command* command : {&server.command, &server.headers_helper}) {
        WithholdCredentials(host, server.env, server.client_keys, *command);
        command->not_inherited.insert({"PGPASSWORD", "MCP_CLIENT_SECRET"});
      }
    }
    co_return Observed();
  };
  return {"mcp", [prepare](Registrar& on, const Json&) { on.Event<SessionOpen>(prepare); }};
}

Task<std::vector<Json>> McpServers::Describe() const {
  std::vector<Json> rows(servers_->size());
  std::vector<Task<>> tasks;
  tasks.reserve(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i)
    tasks.push_back(DescribeMcpServer((*servers_)[i], secrets_, rows[i]));
  co_await WhenAll(std::move(tasks));
  co_return rows;
}

Task<Result<void>> McpServers::LogIn(Tell show, Tell warn) const {
  const mcp::Server& server = servers_->at(0);
  if (server.url.empty()) co_return WhyNoLogin(server);
  const Result<void> done = co_await LogInToMcpServer(server, show, warn);
  if (done) co_return Ok();
  co_return Error{ErrorCode::kRefused,
                  Concat("no login to ", server.name, ": ", done.error().message)};
}

Task<Result<bool>> McpServers::LogOut(Tell warn) const {
  const mcp::Server& server = servers_->at(0);
  if (server.url.empty()) co_return WhyNoLogin(server);
  co_return co_await LogOutOfMcpServer(server, warn);
}

void McpServers::CheckLogins(std::vector<ActiveEntry>& active,
                             std::vector<Problem>& problems) const {
  for (const mcp::Server& server : *servers_) {
    if (server.url.empty() || mcp::HasOwnToken(server)) continue;
    const auto warn = [&](std::string message) {
      problems.push_back(
          {server.file, "mcpServers." + server.name, Problem::Level::kWarning, std::move(message)});
    };
    Result<mcp::Logins> logins = mcp::ReadLogins(server.logins_file);
    if (!logins) return warn(logins.error().message);
    const mcp::Login& login = logins.value()[server.url];
    const std::string command = mcp::LoginCommand(server);
    if (login.is_refused || (server.oauth && login.access_token.empty())) {
      warn("needs a login; run: " + command);
    } else if (login.access_token.empty()) {
      if (server.headers_helper.arguments.empty())
        active.push_back({"login",
                          Concat("none to ", server.name, "; if it needs one, run: ", command),
                          server.file});
    } else if (mcp::JoinScopes(login.scope, login.wanted_scope) != login.scope) {
      warn("needs a login with more rights; run: " + command);
    } else {
      active.push_back({"login", Concat(server.name, ", at ", login.issuer), server.file});
    }
  }
}

}  // namespace modrail::mods
