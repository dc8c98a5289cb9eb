// `mcp`: lists the MCP servers, and logs in to them and out.

#include "cli/commands/flags.hpp"
#include "cli/project.hpp"
#include "cli/terminal/table.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/mcp_servers.hpp"
#include "modrail/persistence/sqlite_store.hpp"
#include "modrail/runner.hpp"
#include "platform/process.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

struct McpFlags {
  std::string action = "list";
  std::string name;
  bool has_no_browser = false;
};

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

// A session that is thrown away gives the servers' commands the variables that a real one would.
Task<Result<void>> PrepareMcpServers(const mods::McpServers& servers) {
  const Runner runner(co_await asio::this_coro::executor,
                      {OpenSqliteStore(":memory:").value(), {servers.Preparer()}});
  BOOST_OUTCOME_CO_TRY(Session session, co_await runner.Open({.settings = {.external = true}}));
  co_return co_await session.Close();
}

Task<Result<int>> ChangeMcpLogin(const McpFlags& flags, const mods::McpServers& servers,
                                 bool prints_json) {
  const auto warn = [](const std::string& message) { PrintWarning(message); };
  const auto show = [&](const std::string& url) {
    PrintDiagnostic(Printable(
        Concat("To log in to ", flags.name, ", open this address:\n\n  ", url,
               "\n\nA browser on another machine ends at a page that does not load. Paste "
               "that page's address here.\n")));
    if (!flags.has_no_browser) OpenInBrowser(url);
  };
  const bool logs_in = flags.action == "login";
  std::string words = "Logged in to ";
  if (logs_in) {
    BOOST_OUTCOME_CO_TRY(co_await servers.LogIn(show, warn));
  } else {
    BOOST_OUTCOME_CO_TRY(const bool had_one, co_await servers.LogOut(warn));
    words = had_one ? "Logged out of " : "There was no login to ";
  }
  if (prints_json) {
    PrintJson({{"name", flags.name}, {"logged_in", logs_in}});
  } else {
    PrintResult(Printable(Concat(words, flags.name, ".\n")));
  }
  co_return kExitDone;
}

Task<Result<int>> McpCommand(std::shared_ptr<McpFlags> flags, Arguments arguments) {
  const std::filesystem::path root = std::filesystem::current_path();
  const auto configuration = LoadConfiguration(root, Override({}, arguments).flags);
  const mods::McpServers servers(configuration, flags->name);
  if (flags->name.empty() ? flags->action != "list" : servers.empty())
    co_return Error{ErrorCode::kInvalidArgument,
                    "name one of the MCP servers that modrail check lists here"};
  if (flags->action != "logout" && !co_await IsTrusted(root, configuration, arguments.trust)) {
    co_return Error{
        ErrorCode::kInvalidArgument,
        "this project is not trusted. Look it over with modrail check, then pass --trust"};
  }
  BOOST_OUTCOME_CO_TRY(co_await PrepareMcpServers(servers));
  if (flags->action != "list") co_return co_await ChangeMcpLogin(*flags, servers, arguments.json);
  const std::vector<Json> rows = co_await servers.Describe();
  arguments.json ? PrintJson(rows) : PrintMcpServers(rows);
  co_return kExitDone;
}

}  // namespace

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
