// `cancel`, `preempt` and `steer`.
#include "cli/commands/flags.hpp"
#include "cli/leftovers.hpp"
#include "cli/project.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

int Acknowledge(const Arguments& arguments, const char* status, const std::string& words) {
  if (arguments.json) {
    PrintJson({{"session_id", arguments.session_id}, {"status", status}});
  } else {
    PrintResult(words + "\n");
  }
  return kExitDone;
}

Task<Result<int>> CancelCommand(Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  BOOST_OUTCOME_CO_TRY(const bool ended, co_await CancelRun(store, arguments.session_id));
  if (ended) co_await ClearEnvironmentAway(*store, arguments.session_id);
  if (ended) co_return Acknowledge(arguments, "cancelled", "The run is cancelled.");
  co_return Acknowledge(arguments, "queued",
                        "The process that holds the session is told to cancel the run.");
}

Task<Result<int>> PreemptCommand(Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  BOOST_OUTCOME_CO_TRY(co_await PreemptRun(*store, arguments.session_id));
  co_return Acknowledge(arguments, "queued", "The run will be suspended before its next step.");
}

Task<Result<int>> SteerCommand(Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  const std::string text =
      co_await MaskedForSession(*store, arguments, arguments.prompt.value_or(""));
  BOOST_OUTCOME_CO_TRY(co_await SteerRun(*store, arguments.session_id, text));
  co_return Acknowledge(arguments, "queued", "The model will be told before its next step.");
}

}  // namespace

void DefineControl(CLI::App& app, Arguments& arguments) {
  AddSessionCommand(app, arguments, "cancel", CancelCommand,
                    "End a run, wherever it is running or waiting", "cancel fix");
  AddSessionCommand(app, arguments, "preempt", PreemptCommand, "Suspend a run before its next step",
                    "preempt fix");
  AddSessionCommand(app, arguments, "steer", SteerCommand,
                    "Tell the model something before a run's next step",
                    "steer fix \"Leave the tests alone\"")
      .add_option("text", arguments.prompt, "What to say")
      ->required();
}

}  // namespace modrail::cli
