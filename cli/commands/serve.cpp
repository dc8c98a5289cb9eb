// `serve`: the routes and a worker in one process.

#include <sys/resource.h>

#include <csignal>

#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <re2/re2.h>

#include "cli/commands/flags.hpp"
#include "cli/project.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "server/api.hpp"

namespace modrail::cli {
namespace {

namespace http = server::http;
using server::Service;
using server::Worker;

using Tokens = std::map<std::string, std::string>;  // By principal.

constexpr std::size_t kTokenBytesSafe = 16;

Result<Tokens> ReadTokens(const std::string& file) {
  const auto refuse = [&](std::string_view why) {
    return Error{ErrorCode::kInvalidArgument, Concat(file, ": ", why)};
  };
  const Result<Json> json = mods::ReadSettingsFile(file);
  // The parser's message goes on to quote the text.
  if (!json)
    return refuse(json.error().message.substr(0, json.error().message.find("; last read")));
  if (json.value().empty()) return refuse(R"(it names nobody; write {"PRINCIPAL": "TOKEN"})");
  Tokens tokens;
  std::set<std::string> seen;
  for (const auto& [principal, token] : json.value().items()) {
    if (!RE2::FullMatch(principal, R"(\PC{1,128})"))
      return refuse("a principal's name has 1 to 128 characters, and no control character");
    if (!token.is_string() || !RE2::FullMatch(token.get<std::string>(), "[!-~]{1,1000}"))
      return refuse(Concat("the token of ", principal,
                           " must be a string of up to 1000 characters of ASCII, without spaces"));
    tokens[principal] = token;
    if (!seen.insert(tokens[principal]).second)
      return refuse(Concat(principal, " has the same token as another"));
    if (tokens[principal].size() < kTokenBytesSafe)
      PrintWarning(Concat("the token of ", principal, " is short enough to be guessed"));
  }
  return tokens;
}

Result<std::pair<std::string, std::uint16_t>> ParseAddress(const std::string& address) {
  std::string host;
  if (std::uint16_t port = 0; RE2::FullMatch(address, R"(\[?([^\[\]]+)\]?:(\d+))", &host, &port))
    return std::pair(host, port);
  return Error{ErrorCode::kInvalidArgument, "--listen takes HOST:PORT, such as 127.0.0.1:8080"};
}

// Gives how many connections there are descriptors for, with a half kept for the runs.
std::size_t RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_max / 2;
}

// A session is held only once all that can be refused has been checked, so this runs nothing.
Task<Result<void>> CheckSessionsCanOpen(RunnerOptions runner, SessionOptions session) {
  BOOST_OUTCOME_CO_TRY(runner.store, OpenSqliteStore(":memory:"));
  session.id = "check";
  BOOST_OUTCOME_CO_TRY(co_await runner.store->Acquire(session.id));
  const auto opened = co_await Runner(co_await asio::this_coro::executor, runner).Open(session);
  co_return opened || opened.error().code == ErrorCode::kBusy ? Ok() : opened.error();
}

Result<mods::Configuration> ConfigureServer(Arguments& arguments, const Tokens& tokens) {
  if (arguments.flags.on_ask == "prompt")
    return Error{ErrorCode::kInvalidArgument,
                 "a server has no terminal; use --on-ask suspend or deny"};
  // Masking hides only a whole token, and a command can print a part of one.
  arguments.flags.private_file = std::filesystem::absolute(arguments.server.tokens_file).string();
  const ServerFlags& server = arguments.server;
  arguments.flags.workspaces =
      server.workspaces.empty() ? "" : std::filesystem::absolute(server.workspaces).string();
  BOOST_OUTCOME_TRY(auto configuration, ConfigureSession(arguments, {}));
  if (configuration.isolates_principals()) return configuration;
  if (!server.workspaces.empty())
    return Error{ErrorCode::kInvalidArgument,
                 Concat("--workspaces cannot work with the environment ",
                        configuration.environment(), ", which has one folder for all")};
  if (tokens.size() == 1 || server.trusts_principals || server.runs_max == 0) return configuration;
  return Error{ErrorCode::kInvalidArgument,
               Concat("in the environment ", configuration.environment(), " the ", tokens.size(),
                      " principals would share one folder and one user's rights. Leave it out to "
                      "give each a sandbox, or pass --trust-principals if they trust each other")};
}

Task<Result<RunnerOptions>> PrepareRunner(const Arguments& arguments,
                                          const mods::Configuration& configuration,
                                          const Tokens& tokens) {
  BOOST_OUTCOME_CO_TRY(auto all, configuration.Mods(co_await IsTrusted(
                                     arguments.settings.root, configuration, arguments.trust)));
  all.push_back({kFrontMod, [tokens](Registrar& on, const Json&) {
                   for (const auto& [principal, token] : tokens) on.Secret(token);
                 }});
  co_return RunnerOptions{.builtin_mods = WithLinkedMods(arguments, std::move(all))};
}

// A file that must be rewritten once would otherwise keep all clients waiting at its first erasure.
Task<> CatchUpOnUpkeep(EventStore& store) {
  if (store.Files().empty()) co_return;
  if (const Result<void> scrubbed = co_await store.Scrub(); !scrubbed)
    PrintWarning(scrubbed.error().message);
}

// At the first signal it drains. At the second it leaves at once, which is as safe as a crash.
void AwaitSignals(asio::signal_set& signals, Worker& worker) {
  signals.async_wait([&](auto error, int) {
    if (error) return;
    PrintDiagnostic(Concat("Draining; runs in progress: ", worker.running(),
                           ". Another signal ends the process at once.\n"));
    worker.Drain();
    signals.clear();
  });
}

Task<Result<void>> ServeAndWork(const Arguments& arguments, Service& service, Worker& worker) {
  BOOST_OUTCOME_CO_TRY(const auto address, ParseAddress(arguments.server.listen));
  const auto executor = co_await asio::this_coro::executor;
  http::Site site = MakeSite(service);
  site.connections_max =
      std::min<std::size_t>(arguments.server.connections_max, RaiseDescriptorLimit());
  site.patience =
      std::chrono::milliseconds(arguments.server.patience_ms.value_or(site.patience.count()));
  service.streams_max = static_cast<std::int64_t>(site.connections_max / 2);
  const auto announce = [&](std::uint16_t port) {
    const std::string url =
        Concat("http://", arguments.server.listen.substr(0, arguments.server.listen.rfind(':')),
               ":", port);
    PrintResult(arguments.json ? DumpJson({{"url", url}}) + "\n"
                               : Concat("Listening on ", url, "\n"));
  };
  asio::signal_set signals(executor, SIGINT, SIGTERM);
  AwaitSignals(signals, worker);
  std::optional<Result<void>> served;
  const auto serving = Job::Start(
      executor, StoreResult(http::Serve(address.first, address.second, site, announce), served),
      [&worker] { worker.Drain(); });
  const auto polling = Job::Start(executor, service.watch.Poll());
  // Lets it find out whether it can listen before any task is taken.
  co_await asio::post(executor, asio::use_awaitable);
  co_await worker.Work();
  serving->Cancel();
  polling->Cancel();
  while (!serving->done() || !polling->done())
    co_await Clock::System()->Sleep(std::chrono::milliseconds(5));
  co_return served.value_or(Ok());
}

Task<Result<int>> ServeCommand(Arguments arguments) {
  std::signal(SIGPIPE, SIG_IGN);
  BOOST_OUTCOME_CO_TRY(ParseAddress(arguments.server.listen));
  BOOST_OUTCOME_CO_TRY(const auto tokens, ReadTokens(arguments.server.tokens_file));
  BOOST_OUTCOME_CO_TRY(const auto configuration, ConfigureServer(arguments, tokens));
  BOOST_OUTCOME_CO_TRY(RunnerOptions runner,
                       co_await PrepareRunner(arguments, configuration, tokens));
  server::Metrics metrics;
  // A session gets the settings of the server that opens it, whatever it had.
  SessionOptions session{
      .settings = arguments.settings, .role = arguments.role, .forgets = Forgets::kSettings};
  if (arguments.server.runs_max > 0) {
    BOOST_OUTCOME_CO_TRY(co_await CheckSessionsCanOpen(runner, session));
  }
  session.subscriber = {
      .on_record = [&metrics](const Record& record) { metrics.Note(record, false); },
      .on_agent_record = [&metrics](const std::string&,
                                    const Record& record) { metrics.Note(record, true); }};
  BOOST_OUTCOME_CO_TRY(runner.store, OpenLog(arguments, /*create=*/true));
  co_await CatchUpOnUpkeep(*runner.store);
  Worker worker(co_await asio::this_coro::executor, runner, session, arguments.server.runs_max);
  Service service{.store = runner.store,
                  .queued_max = arguments.server.queued_max,
                  .worker = worker,
                  .metrics = metrics,
                  .watch = server::TaskWatch(*runner.store->tasks()),
                  .secrets = configuration.Secrets()};
  for (const auto& [principal, token] : tokens) {
    service.principals[Sha256({token})] = principal;
    // A short one may come up in a text by chance.
    if (token.size() >= kTokenBytesSafe) service.secrets.push_back(token);
  }
  BOOST_OUTCOME_CO_TRY(co_await ServeAndWork(arguments, service, worker));
  co_return kExitDone;
}

}  // namespace

void DefineServe(CLI::App& app, Arguments& arguments) {
  ServerFlags& server = arguments.server;
  CLI::App& serve = AddCommand(app, arguments, "serve", ServeCommand,
                               "Take tasks over HTTP and run them, alone or beside other workers",
                               "Example:\n  modrail serve --tokens tokens.json --model "
                               "anthropic/claude-sonnet-5-5 --log postgres://db/modrail");
  serve.add_option("--listen", server.listen, "127.0.0.1:8080 by default; port 0 takes a free one")
      ->type_name("HOST:PORT");
  serve.add_option("--tokens", server.tokens_file, "A JSON object of principal to bearer token")
      ->type_name("FILE")
      ->required();
  const auto add_bound = [&](const char* flag, std::int64_t& bound, int least,
                             const std::string& description) {
    serve.add_option(flag, bound, description + "; " + std::to_string(bound) + " by default")
        ->check(CLI::Range(least, 1'000'000).description(""))
        ->type_name("N");
  };
  add_bound("--max-runs", server.runs_max, 0,
            "Runs at once in this process, or 0 for routes alone");
  add_bound("--max-queued", server.queued_max, 1, "Tasks that one principal may have waiting");
  add_bound("--max-connections", server.connections_max, 2,
            "Connections; half may be one principal's streams");
  AddSeconds(serve, "--lease", server.lease_ms,
             "On PostgreSQL, how long a silent worker keeps its runs; 15 by default");
  AddSeconds(serve, "--client-timeout", server.patience_ms,
             "For a client to send a request or take an answer; 10 by default");
  serve
      .add_option("--workspaces", server.workspaces,
                  "Holds a folder for each principal; by default it is in modrail's state folder")
      ->type_name("DIR");
  serve.add_flag(
      "--trust-principals", server.trusts_principals,
      "The principals trust each other, and may share the folder of --environment local");
  serve.add_flag("--json", arguments.json, "Print the address as JSON");
  AddRunFlags(serve, arguments);
}

}  // namespace modrail::cli
