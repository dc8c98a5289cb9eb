#include "modrail/command_line.hpp"

#include <cstdio>
#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include "cli/commands/flags.hpp"
#include "cli/ids.hpp"
#include "cli/own_process.hpp"
#include "modrail/base/async.hpp"

namespace modrail::cli {
namespace {

// Gives the exit status instead once it has printed help, the version or an error.
std::variant<Arguments, int> ParseArguments(int count, const char* const* words) {
  Arguments arguments{.words = {words, words + count}};
  CLI::App app;
  DefineCommandLine(app, arguments);
  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    return Report(
        {ErrorCode::kInvalidArgument, error.what() + std::string("; see modrail --help")});
  }
  if (!arguments.command.empty()) return arguments;
  std::cerr << app.help();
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
}  // namespace modrail::cli

namespace modrail {

int RunCommandLine(int count, const char* const* words, std::vector<Mod> mods) {
  using namespace cli;
  TidyInheritance();
  auto parsed = ParseArguments(count, words);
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
