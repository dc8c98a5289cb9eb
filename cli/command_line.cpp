#include "modrail/command_line.hpp"

#include <cstdio>
#include <sstream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include "cli/commands/flags.hpp"
#include "cli/ids.hpp"
#include "cli/inner_command.hpp"
#include "cli/own_process.hpp"
#include "modrail/base/async.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

// Flags without a command are those of `run`, and so is nothing at all on a terminal.
bool ImpliesRun(const std::vector<std::string>& words) {
  if (words.size() < 2) return HasTerminal();
  const std::string& first = words[1];
  return first.starts_with('-') && first != "-h" && first != "--help" && first != "--version";
}

// Gives the exit status instead once it has printed help, the version or an error.
std::variant<Arguments, int> ParseArguments(Arguments arguments) {
  CLI::App app;
  DefineCommandLine(app, arguments);
  const bool implies_run = ImpliesRun(arguments.words);
  // CLI11 takes them from the back.
  std::vector<std::string> words(arguments.words.rbegin(), arguments.words.rend());
  if (!words.empty()) words.pop_back();
  if (implies_run) words.emplace_back("run");
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    std::ostringstream help;
    if (error.get_exit_code() != 0)
      return Report(
          {ErrorCode::kInvalidArgument, error.what() + std::string("; see modrail --help")});
    app.exit(error, help);
    PrintResult(help.str());
    return kExitDone;
  }
  // A command that follows its flags must not go to a model.
  if (implies_run && arguments.prompt)
    return Report({ErrorCode::kInvalidArgument,
                   "a command comes before its flags, and a prompt needs one: modrail run PROMPT"});
  if (!arguments.command.empty()) return arguments;
  PrintDiagnostic(app.help());
  return kExitUsage;
}

Task<Result<int>> PerformWithWholeIds(Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(co_await CompleteIds(arguments));
  const Performer command = arguments.perform;
  co_return co_await command(std::move(arguments));
}

Task<int> Perform(Arguments arguments) {
  Result<int> status = kExitFailed;
  try {
    status = co_await PerformWithWholeIds(arguments);
  } catch (const ResultError& error) {
    status = Error{error.code(), error.what()};
  }
  if (!status) co_return Report(co_await WithWholeIds(status.error(), std::move(arguments)));
  if (std::ferror(stdout) != 0)
    co_return Report({ErrorCode::kIo, "the output could not be written"});
  co_return status.value();
}

}  // namespace

Task<int> PerformInnerCommand(const Arguments& outer, std::shared_ptr<EventStore> log,
                              std::vector<std::string> words) {
  words.insert(words.begin(), "modrail");
  auto parsed = ParseArguments({.words = std::move(words),
                                .open_log = std::move(log),
                                .flags = outer.flags,
                                .trust = outer.trust});
  if (const int* status = std::get_if<int>(&parsed)) co_return *status;
  co_return co_await Perform(std::get<Arguments>(std::move(parsed)));
}

}  // namespace modrail::cli

namespace modrail {

int RunCommandLine(int count, const char* const* words, std::vector<Mod> mods) {
  using namespace cli;
  TidyInheritance();
  auto parsed = ParseArguments({.words = {words, words + count}});
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  HideCredentials({words, static_cast<std::size_t>(count)});
  std::get<Arguments>(parsed).linked_mods = std::move(mods);
  asio::io_context loop(1);
  int status = kExitFailed;
  asio::co_spawn(loop, Perform(std::get<Arguments>(std::move(parsed))),
                 [&status](const std::exception_ptr& exception, int returned) {
                   status = exception ? Report({ErrorCode::kInternal, ExceptionMessage(exception)})
                                      : returned;
                 });
  loop.run();
  return status;
}

}  // namespace modrail
