#include <fstream>

#include "cli/backtest/typed_rules.hpp"
#include "cli/commands/flags.hpp"
#include "cli/prices.hpp"
#include "cli/project.hpp"
#include "cli/session_files.hpp"
#include "debugger/debugger.hpp"
#include "modrail/base/text.hpp"
#include "platform/files.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kReportBytesMax = 256 << 20;

struct DebugFlags {
  std::optional<std::string> html_file;
  std::optional<std::string> backtest_file;
  std::string cases_file = "cases.jsonl";
  std::uint16_t port = 0;
};

// It may be a pipe.
Result<Json> ReadBacktest(const std::string& file) {
  std::ifstream in(file, std::ios::binary);
  if (!in) return Error{ErrorCode::kNotFound, SystemError("cannot read " + file, errno).message};
  const std::string text = (std::ostringstream() << in.rdbuf()).str();
  auto json = ParseJson(WithoutBom(text), {.bytes_max = kReportBytesMax, .values_max = 10'000'000});
  if (json && Member(json.value(), "changes").is_array()) return json;
  return Error{ErrorCode::kInvalidArgument, Concat(file, " is not what backtest --json prints",
                                                   json ? "" : ": " + json.error().message)};
}

bool ActsOnThisMachine(const SessionSettings& settings) {
  const Result<Remembered> kept = RememberedBy(settings);
  const std::string kind =
      kept ? kept.value().flags.environment.value_or(environments::kLocal) : "";
  return kind == environments::kLocal || kind == environments::kSandbox;
}

// A database's address may hold a password, and its name does not.
std::string LogFlagFor(const EventStore& store, const Arguments& arguments) {
  if (!arguments.log) return "";
  return store.Files().empty() ? store.Name() : std::filesystem::absolute(*arguments.log).string();
}

Task<debugger::Program> ProgramFor(std::shared_ptr<EventStore> store, const DebugFlags& flags,
                                   const Arguments& arguments) {
  const std::filesystem::path cases =
      std::filesystem::absolute(flags.cases_file).lexically_normal();
  if (std::ranges::count(store->Files(), RealPath(cases), RealPath) != 0)
    throw ResultError({ErrorCode::kInvalidArgument, "--cases names the log itself"});
  const auto mask = [store](std::string session_id, std::string text) -> Task<std::string> {
    const Arguments of_session{.session_id = std::move(session_id)};
    co_return co_await MaskedForSession(*store, of_session, std::move(text));
  };
  debugger::Program program{.stores = StoresOf(*store),
                            .log_flag = LogFlagFor(*store, arguments),
                            .mask = mask,
                            .acts_here = ActsOnThisMachine,
                            .check_rules = CheckTypedRules,
                            .try_rules = std::bind_front(TryTypedRules, store),
                            .cases_file = cases,
                            .read_marks = std::bind_front(ReadMarks, cases),
                            .save_mark = std::bind_front(SaveMark, cases)};
  if (flags.backtest_file) {
    program.report = ReadBacktest(*flags.backtest_file).value();
    program.erasures_at_report = (co_await store->ReadReceipts()).value().size();
  }
  co_return program;
}

Task<Result<int>> DebugCommand(std::shared_ptr<const DebugFlags> flags, Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  for (const std::string& id : {arguments.session_id, arguments.other_session_id}) {
    if (id.empty()) continue;
    BOOST_OUTCOME_CO_TRY(co_await store->Read(id, {.limit = 1}));
  }
  Json boot{{"session", arguments.session_id},
            {"compare", arguments.other_session_id},
            {"backtest", flags->backtest_file.has_value()}};
  BOOST_OUTCOME_CO_TRY(PriceTable prices, OwnPrices(arguments));
  const debugger::Context context{.store = store,
                                  .program = co_await ProgramFor(store, *flags, arguments),
                                  .own_prices = std::move(prices)};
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
         "It holds all that the model and its tools saw, and the earlier text of each file that "
         "Edit or Write changed. Look it over before you share it.\n");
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
  debug
      .add_option("--cases", flags->cases_file,
                  "Where marked hits are saved; by default cases.jsonl")
      ->type_name("FILE")
      ->excludes("--html");
  debug.add_option("--port", flags->port, "By default a free one")->type_name("N");
}

}  // namespace modrail::cli
