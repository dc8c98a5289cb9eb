#include "cli/arguments.hpp"

#include <iostream>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/command.hpp"

namespace modrail::cli {
namespace {

constexpr const char* kMainFooter = R"(Examples:
  modrail run --model anthropic/claude-sonnet-4-5 "What does this project do?"
  modrail check
  modrail sessions
  modrail show SESSION

Exit status: 0 done; 1 failed or blocked; 2 bad usage or configuration; 130 interrupted.)";

constexpr const char* kRunFooter = R"(Models:
  anthropic/NAME  needs ANTHROPIC_API_KEY; ANTHROPIC_BASE_URL picks another server
  openai/NAME     needs OPENAI_API_KEY, or OPENAI_BASE_URL for any compatible server
  script/FILE     plays a JSON array of {"text", "tool_calls": [{"name", "input"}]}

Examples:
  modrail run --model anthropic/claude-sonnet-4-5 --session fix \
      --permission-mode bypassPermissions "Mend the failing test"
  modrail run --session fix "Now add a test for the empty case"
  git diff | OPENAI_BASE_URL=http://localhost:11434/v1 modrail run --model openai/qwen3)";

CLI::App& AddCommand(CLI::App& app, Arguments& arguments, const std::string& name,
                     const std::string& description, const std::string& footer) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.footer(footer);
  command.callback([&arguments, name] { arguments.command = name; });
  command
      .add_option("--log", arguments.log,
                  "The log; by default MODRAIL_LOG, or else modrail/log.db in XDG_STATE_HOME")
      ->type_name("FILE");
  return command;
}

template <class Enum>
void AddChoice(CLI::App& command, const std::string& flag, Enum& target,
               const std::vector<std::string>& names, const std::string& description) {
  const auto choose = [&target, names](const std::string& name) {
    target = static_cast<Enum>(std::find(names.begin(), names.end(), name) - names.begin());
  };
  command.add_option_function<std::string>(flag, choose, description)
      ->check(CLI::IsMember(names))
      ->type_name("");
}

void AddConfigurationFlags(CLI::App& command, Arguments& arguments) {
  mods::ConfigurationFlags& flags = arguments.flags;
  // Taken a value at a time: as a list, CLI11 would split "[a,b]" and swallow the prompt.
  const auto repeatable = [&](const char* flag, std::vector<std::string>& values, const char* type,
                              const char* description) {
    const auto take = [&values](const CLI::results_t& given) {
      values = given;
      return true;
    };
    command.add_option(flag, take, description)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->type_name(type);
  };
  repeatable("--settings", flags.settings, "FILE", "More settings, or their JSON text; repeatable");
  repeatable("--plugin-dir", flags.plugin_dirs, "DIR", "A plugin's folder; repeatable");
  repeatable("--mcp-config", flags.mcp_configs, "FILE", "MCP servers, as in .mcp.json; repeatable");
  repeatable("--allowedTools,--allowed-tools", flags.allowed_tools, "RULES",
             "Allow rules, as in \"Edit,Bash(make *)\"");
  repeatable("--disallowedTools,--disallowed-tools", flags.disallowed_tools, "RULES", "Deny rules");
  command
      .add_option("--permission-mode", flags.permission_mode,
                  "default, acceptEdits, plan, dontAsk or bypassPermissions")
      ->type_name("MODE");
  command.add_flag("--fail-closed", flags.fail_closed,
                   "A guarding hook that fails blocks, unless it says otherwise");
  command.add_flag("--trust", arguments.trust,
                   "Use the project's own hooks, plugins, MCP servers and allow rules");
}

void AddRunFlags(CLI::App& command, Arguments& arguments) {
  SessionSettings& settings = arguments.settings;
  command.add_option("--model", settings.model, "The model; a session remembers it")
      ->type_name("PROVIDER/NAME");
  AddConfigurationFlags(command, arguments);
  command
      .add_option_function<std::string>(
          "--on-ask",
          [&arguments](const std::string& way) { arguments.may_prompt = way == "prompt"; },
          "Ask on the terminal if there is one (the default), or refuse")
      ->check(CLI::IsMember({"prompt", "deny"}))
      ->type_name("");
  command
      .add_option("--effort", settings.effort, "How hard the model thinks: low, medium, high, ...")
      ->type_name("LEVEL");
  command.add_option("--max-output-tokens", settings.max_output_tokens, "The limit on one reply")
      ->check(CLI::Range(1, 100'000'000).description(""))
      ->type_name("N");
  AddChoice(command, "--output-format", arguments.output_format, {"text", "json", "stream-json"},
            "The last reply, one JSON result, or a JSON line for each record as it happens");
  AddChoice(command, "--durability", arguments.durability, {"full", "process"},
            "What a commit survives: a loss of power (the default), or only a crash");
}

void AddCommands(CLI::App& app, Arguments& arguments) {
  CLI::App& run =
      AddCommand(app, arguments, "run", "Work on a prompt in the current directory", kRunFooter);
  run.add_option("prompt", arguments.prompt,
                 "If absent, read from stdin; a terminal gets a prompt loop");
  run.add_option("--session", arguments.session_id,
                 "A session to continue, or a name for a new one")
      ->type_name("ID");
  AddRunFlags(run, arguments);

  CLI::App& resume = AddCommand(app, arguments, "resume", "Go on with a run that was interrupted",
                                "Example:\n  modrail resume fix");
  resume.add_option("session", arguments.session_id, "The session's id")->required();
  AddRunFlags(resume, arguments);

  CLI::App& check =
      AddCommand(app, arguments, "check",
                 "List the hooks, rules and servers in force here, and what can never work",
                 "Example:\n  modrail check --plugin-dir my-plugin");
  AddConfigurationFlags(check, arguments);
  check.add_flag("--json", arguments.json, "Print one JSON object");

  CLI::App& sessions = AddCommand(app, arguments, "sessions", "List the sessions, the latest first",
                                  "Example:\n  modrail sessions --json | jq -r '.[0].session_id'");
  sessions.add_flag("--json", arguments.json, "Print a JSON array");

  CLI::App& show = AddCommand(
      app, arguments, "show", "Print a session's timeline",
      "Example:\n  modrail show fix --json | jq '.[] | select(.type == \"call.denied\")'");
  show.add_option("session", arguments.session_id, "The session's id")->required();
  show.add_flag("--json", arguments.json, "Print every record, whole, as a JSON array");
}

}  // namespace

std::variant<Arguments, int> ParseArguments(int count, const char* const* words) {
  Arguments arguments;
  CLI::App app("modrail runs an AI agent, and keeps every step in a log.", "modrail");
  app.set_version_flag("--version", "modrail " MODRAIL_VERSION);
  app.require_subcommand(0, 1);
  AddCommands(app, arguments);
  app.footer(kMainFooter);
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

}  // namespace modrail::cli
