// The program behind scripts/demo: the built-in tools, under two mods of its own.
// Usage: example_demo LOG MODEL, in the project's directory.
#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <modrail/mods/builtin.hpp>
#include <modrail/runner.hpp>

#include "examples/tests_at_stop.hpp"

using namespace modrail;

void ProtectTests(Registrar& on, const Json& /*options*/) {
  on.Event<PreToolUse>(
      {{"tool", {"Edit", "Write"}}, {"input.file_path", Regex("/test[^/]*$")}},
      [](const PreToolUse&) { return PreToolUse::Deny("mend the code, not the test"); });
}

Task<Result<void>> Mend(std::string log, std::string model) {
  RunnerOptions options{.mods = {{"protect-tests", ProtectTests},
                                 {"tests-at-stop", TestsAtStop, {{"command", "sh test.sh"}}},
                                 mods::Workspace(),
                                 mods::SystemPrompt()},
                        .builtin_mods = mods::Providers()};
  BOOST_OUTCOME_CO_TRY(options.store, OpenSqliteStore(log));
  const Runner runner(co_await asio::this_coro::executor, std::move(options));
  BOOST_OUTCOME_CO_TRY(const RunResult run,
                       co_await runner.Run({.id = "demo", .settings = {.model = model}},
                                           "sh test.sh fails. Mend it."));
  co_return run.error ? Result<void>(*run.error) : Ok();
}

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: example_demo LOG MODEL\n";
    return 2;
  }
  int status = 1;
  const auto run = [&]() -> Task<> {
    const Result<void> mended = co_await Mend(argv[1], argv[2]);
    if (!mended) std::cerr << mended.error().message << "\n";
    status = mended ? 0 : 1;
  };
  asio::io_context loop;
  asio::co_spawn(loop, run, [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
  loop.run();
  return status;
}
