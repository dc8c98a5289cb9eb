#include <fstream>

#include "cli/commands/flags.hpp"
#include "cli/prices.hpp"
#include "debugger/debugger.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

struct DebugFlags {
  std::optional<std::string> html_file;
  std::optional<std::string> backtest_file;
  std::uint16_t port = 0;
};

Result<Json> ReadBacktest(const std::string& file) {
  std::ifstream in(file, std::ios::binary);
  if (!in) return Error{ErrorCode::kNotFound, SystemError("cannot read " + file, errno).message};
  auto json = ParseJson((std::ostringstream() << in.rdbuf()).str());
  if (json && Member(json.value(), "changes").is_array()) return json;
  return Error{ErrorCode::kInvalidArgument, Concat(file, " is not what backtest --json prints",
                                                   json ? "" : ": " + json.error().message)};
}

Task<Result<int>> DebugCommand(std::shared_ptr<const DebugFlags> flags, Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  for (const std::string& id : {arguments.session_id, arguments.other_session_id}) {
    if (id.empty()) continue;
    BOOST_OUTCOME_CO_TRY(co_await store->Read(id, {.limit = 1}));
  }
  Json boot{{"session", arguments.session_id}, {"compare", arguments.other_session_id}};
  if (flags->backtest_file) {
    BOOST_OUTCOME_CO_TRY(boot["backtest"], ReadBacktest(*flags->backtest_file));
  }
  BOOST_OUTCOME_CO_TRY(PriceTable prices, OwnPrices(arguments));
  const debugger::Context context{.store = store, .own_prices = std::move(prices)};
  const auto tell = [&](const char* key, const std::string& place, const char* advice) {
    arguments.json ? PrintJson({{key, place}}) : PrintResult(Printable(place) + "\n");
    PrintDiagnostic(advice);
  };
  if (flags->html_file) {
    if (arguments.session_id.empty())
      co_return Error{ErrorCode::kInvalidArgument,
                      "--html needs a session; modrail sessions lists them"};
    BOOST_OUTCOME_CO_TRY(co_await debugger::WritePage(context, std::move(boot), *flags->html_file));
    tell("file", *flags->html_file,
         "It holds all that the model and its tools saw. Look it over before you share it.\n");
    co_return kExitDone;
  }
  BOOST_OUTCOME_CO_TRY(co_await debugger::ServeOnLoopback(
      context, std::move(boot), flags->port, [&](const std::string& url) {
        tell("url", url, "Open it in a browser. Ctrl-C ends it.\n");
      }));
  co_return kExitDone;
}

}  // namespace

void DefineDebug(CLI::App& app, Arguments& arguments) {
  const auto flags = std::make_shared<DebugFlags>();
  CLI::App& debug =
      AddSessionCommand(app, arguments, "debug", std::bind_front(DebugCommand, flags),
                        "Serve the debugger's page on this machine, or write it as one file",
                        "debug\n  modrail debug fix --html report.html", false);
  debug
      .add_option("--html", flags->html_file,
                  "Write a file that holds the session and its subagents, and exit")
      ->type_name("FILE");
  debug.add_option("--compare", arguments.other_session_id, "Set this session beside it")
      ->type_name("ID");
  debug.add_option("--backtest", flags->backtest_file, "Include what backtest --json printed")
      ->type_name("FILE");
  debug.add_option("--port", flags->port, "By default a free one")->type_name("N");
}

}  // namespace modrail::cli
