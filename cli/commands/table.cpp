#include "cli/commands/flags.hpp"

// Each is defined by the file of its name in this folder. The help lists them in this order.
#define MODRAIL_COMMANDS                                                                           \
  DefineRun, DefineServe, DefineApprovals, DefineControl, DefineSessions, DefineCalls,             \
      DefineSuggest, DefineShow, DefineWhy, DefineChanges, DefineRewind, DefineBlame,              \
      DefineBisect, DefineReplay, DefineDiff, DefineBacktest, DefineExchange, DefineDebug,         \
      DefineVerify, DefineFork, DefineCheck, DefineModNew, DefineModTest, DefineRaise, DefineHook, \
      DefineUsage, DefineMemory, DefinePlan, DefineMcp, DefineEnvironments, DefineRetention

namespace modrail::cli {

using Definition = void(CLI::App& app, Arguments& arguments);
Definition MODRAIL_COMMANDS;

namespace {

constexpr const char* kMainFooter = R"(Examples:
  modrail --model anthropic/claude-sonnet-5-5    (without a command: the prompt loop)
  modrail --continue
  modrail run --model anthropic/claude-sonnet-5-5 "What does this project do?"
  modrail check
  modrail mod new guard --lang ts && modrail mod test guard
  modrail sessions
  modrail show SESSION
  modrail calls --grep "git push"
  modrail why CALL
  modrail changes SESSION && modrail rewind SESSION
  modrail import ~/.claude/projects && modrail backtest --settings new-guard.json
  modrail debug

Exit status: 0 done; 1 failed, blocked, diverged or changed; 2 bad usage or configuration;
3 suspended; 130 interrupted.)";

}  // namespace

void DefineCommandLine(CLI::App& app, Arguments& arguments) {
  app.name("modrail")->description("modrail runs an AI agent, and keeps every step in a log.");
  app.set_version_flag("--version", "modrail " MODRAIL_VERSION);
  app.require_subcommand(0, 1);
  // A hook runs at every call of an agent's, and to define the others takes a fifth of its time.
  if (arguments.words.size() > 1 && arguments.words[1] == "hook") return DefineHook(app, arguments);
  for (Definition* define : {MODRAIL_COMMANDS}) define(app, arguments);
  app.footer(kMainFooter);
}

}  // namespace modrail::cli
