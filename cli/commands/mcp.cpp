// `mcp`: lists the MCP servers, and logs in to them and out.

#include "cli/commands/mcp.hpp"

#include "cli/commands/flags.hpp"
#include "cli/project.hpp"
#include "cli/terminal/table.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "modrail/persistence/sqlite_store.hpp"
#include "modrail/runner.hpp"
#include "mods/common/credentials.hpp"
#include "mods/mcp/authorizer.hpp"
#include "mods/mcp/oauth.hpp"
#include "mods/mcp/pool.hpp"
#include "mods/mcp/redirect.hpp"
#include "platform/terminal.hpp"
#include "rules/tool_names.hpp"

namespace modrail::cli {
namespace {

namespace mcp = mods::mcp;

struct McpFlags {
  std::string action = "list";
  std::string name;
  bool has_no_browser = false;
};

// Gives their commands the variables that a session would, by opening one that is thrown away.
Task<Result<void>> PrepareMcpServers(std::vector<mcp::Server>& servers) {
  const auto prepare = [&](Host& host, const SessionOpen&, Next<SessionOpen>) -> Task<Observed> {
    for (mcp::Server& server : servers) {
      for (Command* command : {&server.command, &server.headers_helper}) {
        mods::WithholdCredentials(host, server.env, server.client_keys, *command);
        command->not_inherited.insert({"PGPASSWORD", "MCP_CLIENT_SECRET"});
      }
    }
    co_return Observed();
  };
  const Mod mod{"mcp", [&](Registrar& on, const Json&) { on.Event<SessionOpen>(prepare); }};
  const Runner runner(co_await asio::this_coro::executor,
                      {OpenSqliteStore(":memory:").value(), {mod}});
  BOOST_OUTCOME_CO_TRY(Session session, co_await runner.Open({.settings = {.external = true}}));
  co_return co_await session.Close();
}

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

void PrintMcpServers(std::vector<Json> rows) {
  if (rows.empty()) return PrintDiagnostic("No MCP server is configured here.\n");
  std::string notes;
  for (Json& row : rows) {
    const std::string& name = StringMember(row, "name");
    if (row.contains("message")) notes += Concat(name, ": ", StringMember(row, "message"), "\n");
    for (const Json& prompt : row["prompts"])
      notes += Concat(name, " has the prompt /", prompt.get<std::string>(), "\n");
    row["tools"] = row["tools"].size();
  }
  const Table table{{{"name", "NAME"}, {"status", "STATUS"}, {"tools", "TOOLS"}, {"file", "FROM"}},
                    std::move(rows)};
  PrintResult(table.InWords() + Printable(notes));
}

Task<int> ListMcpServers(const std::vector<mcp::Server>& servers, std::vector<std::string> secrets,
                         bool prints_json) {
  std::vector<Json> rows(servers.size());
  std::vector<Task<>> tasks;
  tasks.reserve(servers.size());
  for (std::size_t i = 0; i < servers.size(); ++i)
    tasks.push_back(DescribeMcpServer(servers[i], secrets, rows[i]));
  co_await WhenAll(std::move(tasks));
  if (prints_json) {
    PrintJson(rows);
  } else {
    PrintMcpServers(std::move(rows));
  }
  co_return kExitDone;
}

// It is left running, and whether it works is not known. The address is printed in any case.
void OpenInBrowser(const std::string& url) {
  std::string browser = ProcessVariable("BROWSER");
  if (browser.empty() && !(ProcessVariable("DISPLAY") + ProcessVariable("WAYLAND_DISPLAY")).empty())
    browser = "xdg-open";
  if (browser.empty()) return;
  (void)SpawnChild({.arguments = {"/bin/sh", "-c", browser + R"( "$0")", url},
                    .directory = "/",
                    .not_inherited = {"MCP_CLIENT_SECRET"},
                    .is_spared = true},
                   {-1, -1, -1}, NewProcessMark());
}

Task<Result<void>> LogInToMcpServer(const mcp::Server& server, bool opens_browser) {
  if (mcp::HasOwnToken(server))
    co_return Error{ErrorCode::kInvalidArgument,
                    R"(its "headers" have an Authorization, which would be sent instead)"};
  // Its refusal says where to log in, and for what. That is noted in the file.
  const Result<Json> listed = co_await AskMcpServer(server);
  if (!listed && listed.error().code == ErrorCode::kNetwork) PrintWarning(listed.error().message);
  BOOST_OUTCOME_CO_TRY(mcp::Logins before, mcp::ReadLogins(server.logins_file));
  BOOST_OUTCOME_CO_TRY(const auto listener,
                       mcp::RedirectListener::Open(server.oauth ? server.oauth->callback_port : 0));
  BOOST_OUTCOME_CO_TRY(mcp::Authorization begun,
                       co_await mcp::BeginLogin(server, before[server.url], listener.uri(),
                                                ProcessVariable("MCP_CLIENT_SECRET")));
  PrintDiagnostic(
      Printable(Concat("To log in to ", server.name, ", open this address:\n\n  ", begun.url,
                       "\n\nA browser on another machine ends at a page that does not load. Paste "
                       "that page's address here.\n")));
  if (opens_browser) OpenInBrowser(begun.url);
  BOOST_OUTCOME_CO_TRY(Variables redirect, listener.Await(begun.state));
  BOOST_OUTCOME_CO_TRY(mcp::Login login,
                       co_await mcp::FinishLogin(server, std::move(begun), std::move(redirect)));
  BOOST_OUTCOME_CO_TRY(auto locked,
                       co_await mcp::LockedLogin::Take(server.logins_file, server.url));
  locked.login() = std::move(login);
  co_return co_await locked.Save();
}

// Says whether there was a login.
Task<Result<bool>> LogOutOfMcpServer(const mcp::Server& server) {
  BOOST_OUTCOME_CO_TRY(auto locked,
                       co_await mcp::LockedLogin::Take(server.logins_file, server.url));
  const mcp::Login login = std::exchange(locked.login(), {});
  locked.login().is_refused = login.is_refused || !login.access_token.empty();
  BOOST_OUTCOME_CO_TRY(co_await locked.Save());
  if (const Result<void> revoked = co_await mcp::RevokeLogin(server, login); !revoked)
    PrintWarning("the tokens are removed here, but their issuer did not revoke them: " +
                 revoked.error().message);
  co_return !login.access_token.empty();
}

Task<Result<int>> ChangeMcpLogin(const McpFlags& flags, const mcp::Server& server,
                                 bool prints_json) {
  if (server.url.empty())
    co_return Error{ErrorCode::kInvalidArgument,
                    server.name + " is started by a command, and has no login"};
  const bool logs_in = flags.action == "login";
  std::string words = "Logged in to ";
  if (!logs_in) {
    BOOST_OUTCOME_CO_TRY(const bool had_one, co_await LogOutOfMcpServer(server));
    words = had_one ? "Logged out of " : "There was no login to ";
  } else if (const auto done = co_await LogInToMcpServer(server, !flags.has_no_browser); !done) {
    co_return Error{ErrorCode::kRefused,
                    Concat("no login to ", server.name, ": ", done.error().message)};
  }
  if (prints_json) {
    PrintJson({{"name", server.name}, {"logged_in", logs_in}});
  } else {
    PrintResult(Printable(Concat(words, server.name, ".\n")));
  }
  co_return kExitDone;
}

Task<Result<int>> McpCommand(std::shared_ptr<McpFlags> flags, Arguments arguments) {
  const std::filesystem::path root = std::filesystem::current_path();
  const auto configuration = LoadConfiguration(root, Override({}, arguments).flags);
  std::vector<mcp::Server> servers = configuration.servers();
  std::erase_if(servers, [&](const mcp::Server& each) {
    return !flags->name.empty() && each.name != flags->name;
  });
  if (flags->name.empty() ? flags->action != "list" : servers.empty())
    co_return Error{ErrorCode::kInvalidArgument,
                    "name one of the MCP servers that modrail check lists here"};
  if (flags->action != "logout" && !co_await IsTrusted(root, configuration, arguments.trust)) {
    co_return Error{
        ErrorCode::kInvalidArgument,
        "this project is not trusted. Look it over with modrail check, then pass --trust"};
  }
  BOOST_OUTCOME_CO_TRY(co_await PrepareMcpServers(servers));
  if (flags->action == "list")
    co_return co_await ListMcpServers(servers, configuration.Secrets(), arguments.json);
  co_return co_await ChangeMcpLogin(*flags, servers[0], arguments.json);
}

}  // namespace

void CheckLogins(const mods::Configuration& configuration, std::vector<mods::ActiveEntry>& active,
                 std::vector<mods::Problem>& problems) {
  for (const mcp::Server& server : configuration.servers()) {
    if (server.url.empty() || mcp::HasOwnToken(server)) continue;
    const auto warn = [&](std::string message) {
      problems.push_back({server.file, "mcpServers." + server.name, mods::Problem::Level::kWarning,
                          std::move(message)});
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

void DefineMcp(CLI::App& app, Arguments& arguments) {
  const auto flags = std::make_shared<McpFlags>();
  CLI::App& command =
      AddJsonCommand(app, arguments, "mcp", std::bind_front(McpCommand, flags),
                     "List the MCP servers with their state, or log in to one or out",
                     "mcp list\n  modrail mcp login tracker\n  modrail mcp logout tracker");
  LimitTo({"list", "login", "logout"},
          command.add_option("action", flags->action, "list starts or asks each server"));
  command.add_option("name", flags->name, "The server");
  command.add_flag("--no-browser", flags->has_no_browser, "Only print the address of a login");
  AddConfigurationFlags(command, arguments);
}

}  // namespace modrail::cli
