// The flags of every command that runs a session.

#include <cmath>

#include "cli/commands/flags.hpp"

namespace modrail::cli {
namespace {

template <class Enum>
void AddChoice(CLI::App& command, const std::string& flag, Enum& target,
               const std::vector<std::string>& names, const std::string& description) {
  const auto choose = [&target, names](const std::string& name) {
    target = static_cast<Enum>(std::find(names.begin(), names.end(), name) - names.begin());
  };
  LimitTo(names, command.add_option_function<std::string>(flag, choose, description));
}

void AddLimitFlags(CLI::App& command, Arguments& arguments) {
  Limits& limits = arguments.settings.limits;
  const auto count = CLI::Range(1, 1'000'000'000).description("");
  AddSeconds(command, "--approval-timeout", arguments.settings.approval_timeout_ms,
             "Deny a call whose approval takes longer");
  command.add_option("--max-turns", limits.turns, "The limit on a run's model replies")
      ->check(count)
      ->type_name("N");
  command
      .add_option("--max-budget-usd", limits.cost_usd,
                  "The limit on its cost, with its subagents'; needs a price for each model")
      ->type_name("AMOUNT");
  AddSeconds(command, "--max-time", limits.time_ms, "The limit on the time that it is worked on");
  LimitTo(
      {"fail", "suspend"},
      command.add_option_function<std::string>(
          "--on-limit", [&limits](const std::string& way) { limits.suspend = way == "suspend"; },
          "At a limit: fail (the default), or suspend so that it can be raised"));
  command.add_flag("--no-limits", arguments.forgets_limits,
                   "Forget the limits that the session had");
  command
      .add_option("--context-window", arguments.flags.context_window,
                  "The model's context; the conversation is compacted at 80% of it")
      ->check(count)
      ->type_name("TOKENS");
}

}  // namespace

void AddSeconds(CLI::App& command, const std::string& flag,
                std::optional<std::int64_t>& milliseconds, const std::string& description) {
  const auto take = [&milliseconds](double seconds) {
    milliseconds = std::isnan(seconds) ? 0 : std::llround(seconds * 1000);
  };
  command.add_option_function<double>(flag, take, description)
      ->check(CLI::Range(0.001, 1e9).description(""))
      ->type_name("SECONDS");
}

void AddRunFlags(CLI::App& command, Arguments& arguments) {
  SessionSettings& settings = arguments.settings;
  command
      .add_option("--snapshots", arguments.flags.snapshots,
                  "Of the files: on (the default), off, or s3://BUCKET/PREFIX")
      ->type_name("WHERE");
  command.add_option("--model", settings.model, "The model; a session remembers it")
      ->type_name("PROVIDER/NAME");
  command
      .add_option("--fallback-model", arguments.flags.fallback_model,
                  "The model for a step whose own is overloaded or unavailable, or none")
      ->type_name("PROVIDER/NAME");
  AddConfigurationFlags(command, arguments);
  command
      .add_option("--agent", arguments.flags.agent,
                  "Run as this agent, with its prompt, model and tools")
      ->type_name("NAME");
  AddEnvironmentFlag(command, arguments);
  command
      .add_option("--role", arguments.role,
                  "Take the model, effort and prompt from this role of the settings")
      ->type_name("NAME");
  command
      .add_option("--system-prompt", settings.system_prompt,
                  "Instructions added to the system prompt, in the place of the role's")
      ->type_name("TEXT");
  LimitTo({"prompt", "suspend", "deny"},
          command.add_option(
              "--on-ask", arguments.flags.on_ask,
              "When a call needs approval: ask on the terminal if there is one (the default), "
              "suspend the run, or refuse"));
  AddLimitFlags(command, arguments);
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

}  // namespace modrail::cli
