#include "mods/commands/session_commands.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>

#include "modrail/base/text.hpp"
#include "mods/common/session_modes.hpp"

namespace modrail::mods::commands {
namespace {

// Mods tell by these words that the command has worked.
constexpr const char* kModelWasSet = "Set model to ";
constexpr const char* kEffortWasSet = "Set effort level to ";

constexpr const char* kEffortVariableName = "CLAUDE_CODE_EFFORT_LEVEL";

constexpr const char* kRecapQuestion =
    "Call no tool. The user has been away. Tell them in two or three plain sentences what this "
    "conversation is about, where the work stands, and what comes next.";
constexpr const char* kInitPrompt =
    "Look through this project, and write down in CLAUDE.md what an agent that is new to it needs: "
    "how to build, test and check it, how its parts fit together, and the conventions that no "
    "single file shows. Keep it short, and say only what you have seen. If CLAUDE.md or AGENTS.md "
    "exists, improve that file instead.";

std::string ArgumentsOf(const CommandRun& event) {
  return std::string(absl::StripAsciiWhitespace(event.args));
}

CommandRun::Answer LeftToOperator(std::string_view what) {
  return ForTheUser(Concat("The ", what, " of this session is the operator's to choose."), 1);
}

Task<CommandRun::Answer> ServeModel(Host& host, const CommandRun& event) {
  const std::string name = ArgumentsOf(event);
  if (name.empty()) co_return ForTheUser(Concat("The model is ", host.model(), "."));
  if (IsFromAfar(host, event)) co_return LeftToOperator("model");
  const Result<void> chosen = co_await host.ChooseModel(name);
  if (!chosen) co_return ForTheUser("The model stays: " + chosen.error().message, 1);
  co_return ForTheUser(Concat(kModelWasSet, host.model(), "."));
}

Task<CommandRun::Answer> ServeEffort(Host& host, const CommandRun& event) {
  const std::string level = absl::AsciiStrToLower(ArgumentsOf(event));
  const std::string wanted = level == "auto" || level == "default" ? "" : level;
  if (!level.empty() && IsFromAfar(host, event)) co_return LeftToOperator("effort");
  if (!level.empty() && !co_await host.ChooseEffort(wanted))
    co_return ForTheUser("The effort is one of low, medium, high, xhigh, max and auto.", 1);
  const std::string effort = host.facts().effort.value_or("auto");
  const bool is_held =
      absl::AsciiStrToLower(host.variable(kEffortVariableName).value_or("")) == effort;
  if (is_held && (level.empty() || host.facts().effort.value_or("") != wanted))
    co_return ForTheUser(Concat("The effort is ", effort, " for as long as a mod keeps ",
                                kEffortVariableName, " set."));
  co_return ForTheUser(Concat(level.empty() ? "The effort is " : kEffortWasSet, effort, "."));
}

std::int64_t TokensOfParts(const std::vector<PartSize>& parts) {
  std::int64_t sum = 0;
  for (const PartSize& part : parts) sum += part.tokens;
  return sum;
}

Task<CommandRun::Answer> ServeContext(Host& host, const CommandRun&) {
  const PromptSizes sizes = (co_await host.Request(PromptMeasure())).value();
  const Gauges gauges = (co_await host.Request(SessionUsage())).value();
  const std::int64_t files = TokensOfParts(sizes.instructions);
  const std::int64_t tools = TokensOfParts(sizes.tools);
  const std::int64_t fixed = sizes.system + files + tools;
  const std::int64_t total = std::max(gauges.tokens, fixed);
  const std::int64_t window = host.facts().window_tokens.value_or(0);
  const std::string share =
      window > 0 ? Concat(" of ", window, " tokens (", 100 * total / window, "%)") : " tokens";
  co_return ForTheUser(Concat("The context of ", host.model(), " has about ", total, share,
                              ".\n- System prompt: ", sizes.system, "\n- Instructions: ", files,
                              "\n- Tools: ", tools, "\n- Messages: ", total - fixed));
}

Task<CommandRun::Answer> ServeUsage(Host& host, const CommandRun&) {
  const Gauges gauges = (co_await host.Request(SessionUsage())).value();
  const Usage& usage = gauges.usage;
  const std::string cost =
      gauges.cost_usd ? absl::StrFormat("$%.4f", *gauges.cost_usd) : "not known";
  co_return ForTheUser(Concat("Cost: ", cost, "\nTokens: ", usage.input_tokens, " in, ",
                              usage.output_tokens, " out, ", usage.cache_read_input_tokens,
                              " read from the cache, ", usage.cache_creation_input_tokens,
                              " written to it"));
}

Task<CommandRun::Answer> ServeStatus(Host& host, const CommandRun&) {
  co_return ForTheUser(Concat("Session: ", host.session().id, "\nDirectory: ", host.cwd().string(),
                              "\nModel: ", host.model(),
                              "\nEffort: ", host.facts().effort.value_or("auto"),
                              "\nPermission mode: ", SessionModes::Of(host.session(), "default")));
}

Task<CommandRun::Answer> ServeRecap(Host& host, const CommandRun&) {
  const Result<Reply> reply = co_await host.Request(ModelFork{.prompt = kRecapQuestion});
  if (!reply) co_return ForTheUser("There is no recap: " + reply.error().message, 1);
  co_return ForTheUser(TextOf(reply.value().content));
}

Task<CommandRun::Answer> ServeInit(Host& host, const CommandRun& event) {
  if (IsFromAfar(host, event)) co_return NoPromptFromAfar(event);
  const std::string advice = ArgumentsOf(event);
  const std::string text = Concat(kInitPrompt, advice.empty() ? "" : "\n\n", advice);
  (co_await host.Request(PromptQueue{.text = text, .own_turn = true})).value();
  co_return ForTheUser("The model is asked to write the project's instructions.");
}

std::string RowInWords(const std::string& key, const Json& value) {
  return Concat(key, "=", value.is_string() ? value.get<std::string>() : DumpJson(value));
}

Task<CommandRun::Answer> SetRow(Host& host, ConfigRow row, std::string text) {
  const Result<Json> parsed = ParseJson(text);
  const bool is_literal = parsed && (row.kind == "boolean" || row.kind == "number");
  const Result<Json> set =
      co_await host.Request(ConfigSet{.key = row.key,
                                      .value = is_literal ? parsed.value() : Json(text),
                                      .previous = row.value,
                                      .provider = row.provider});
  co_return set ? ForTheUser("Set " + RowInWords(row.key, set.value()))
                : ForTheUser(set.error().message, 1);
}

Task<CommandRun::Answer> ServeConfig(Host& host, const CommandRun& event) {
  if (IsFromAfar(host, event)) co_return LeftToOperator("configuration");
  const std::vector<ConfigRow> rows = (co_await host.Request(ConfigList())).value();
  const std::string change = ArgumentsOf(event);
  if (change.empty()) {
    std::string text = "Change one of these with /config KEY=VALUE.";
    for (const ConfigRow& row : rows) {
      if (!row.is_hidden) text += "\n- " + RowInWords(row.key, row.value);
    }
    co_return ForTheUser(std::move(text));
  }
  const std::size_t sign = change.find('=');
  const std::string key(absl::StripAsciiWhitespace(change.substr(0, sign)));
  const auto row = std::ranges::find(rows, key, &ConfigRow::key);
  if (sign == std::string::npos || row == rows.end())
    co_return ForTheUser("Give it as /config KEY=VALUE, with a key that /config lists.", 1);
  // The change is asked for in this mod's name, which may touch the options of any plugin.
  if (event.origin && row->provider != "engine")
    co_return ForTheUser("A mod changes the options of its plugin with config.set.", 1);
  const std::string value(absl::StripAsciiWhitespace(change.substr(sign + 1)));
  co_return co_await SetRow(host, *row, value);
}

}  // namespace

CommandRun::Answer ForTheUser(std::string text, std::optional<int> exit_code) {
  return {.text = std::move(text), .is_text_display_only = true, .exit_code = exit_code};
}

bool IsFromAfar(const Host& host, const CommandRun& event) {
  return !event.origin && !event.is_typed && !host.session().principal.empty();
}

CommandRun::Answer NoPromptFromAfar(const CommandRun& event) {
  return ForTheUser(Concat("/", event.command, " is not for a principal. Send a plain prompt."), 1);
}

void RegisterSessionCommands(Registrar& on) {
  on.BuiltinCommand({"config", "List the simple settings, or change one", "[KEY=VALUE]"},
                    ServeConfig);
  on.BuiltinCommand({"context", "Show what fills the context"}, ServeContext);
  on.BuiltinCommand({"effort", "Show the effort, or go on with another", "[LEVEL]"}, ServeEffort);
  on.BuiltinCommand({"init", "Have the model write the project's instructions", "[ADVICE]"},
                    ServeInit);
  on.BuiltinCommand({"model", "Show the model, or go on with another", "[NAME]"}, ServeModel);
  on.BuiltinCommand({"recap", "Sum up where the work stands"}, ServeRecap);
  on.BuiltinCommand({"status", "Show the session, its directory, model and mode"}, ServeStatus);
  on.BuiltinCommand({.name = "usage",
                     .description = "Add up the session's tokens and cost",
                     .aliases = std::vector<std::string>{"cost"}},
                    ServeUsage);
}

}  // namespace modrail::mods::commands
