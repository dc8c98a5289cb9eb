#include "mods/commands/commands.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <set>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/commands/arguments.hpp"
#include "mods/commands/mentions.hpp"
#include "mods/common/workplace.hpp"

namespace modrail::mods::commands {
namespace {

Task<std::optional<std::string>> WhyForbidden(Host& host, const SlashCommand& command,
                                              const ToolCheck& call) {
  if (!command.limits) co_return std::nullopt;
  const auto workplace = Workplace::Of(host.session());
  const rules::Policy policy = Placed(*command.limits, workplace->layout);
  const auto files = co_await workplace->Look(host, call, policy);
  if (!files) co_return "its paths could not be looked up: " + files.error().message;
  co_return policy.Forbids(call, files.value());
}

struct Expansion {
  std::string text;
  std::string written;  // Without what its shell calls have printed, which anyone may have written.
};

// Each !`command`, and each block fenced as ```!, runs as a Bash call, under the rules, and its
// output takes its place.
Task<Result<Expansion>> Expanded(Host& host, const SlashCommand& command, std::string arguments) {
  static const RE2 shell_call(R"((?s)(|.*?\s)(?:!`([^`\n]+)`|```![ \t]*\n(.*?)\s*```))");
  Filler filler(command.body, command.argument_names, std::move(arguments),
                {{"CLAUDE_PROJECT_DIR", Workplace::Of(host.session())->RootFor(host.session())},
                 {"CLAUDE_SESSION_ID", host.session().id}});
  std::string text;
  std::string written;
  re2::StringPiece rest(command.body);
  for (std::string before, line, block; RE2::Consume(&rest, shell_call, &before, &line, &block);) {
    line += block;
    before = filler.Fill(before, false);
    text += before;
    written += before;
    if (!command.runs_shell) {
      text += "[not run: the settings forbid shell calls in commands]";
      continue;
    }
    const Json input{{"command", filler.Fill(line, true)}};
    // The handlers of this mod do not see its own calls.
    const auto forbidden =
        co_await WhyForbidden(host, command, {"Bash", "", input, false, host.cwd()});
    const ToolOutcome outcome =
        forbidden ? ToolCall::Deny(*forbidden) : co_await host.CallTool("Bash", input);
    if (!outcome.ok())
      co_return Error{ErrorCode::kRefused, Concat("/", command.name, " could not run `", line,
                                                  "`: ", outcome.deny.value_or(outcome.text()))};
    text += std::string(absl::StripTrailingAsciiWhitespace(outcome.text()));
  }
  const std::string end = filler.Fill({rest.data(), rest.size()}, false);
  co_return Expansion{std::string(absl::StripAsciiWhitespace(text + end)) + filler.Unused(),
                      written + end + filler.Unused()};
}

class Commands {
 public:
  explicit Commands(std::vector<SlashCommand> commands) : commands_(std::move(commands)) {}

  // The files are read only once the guards have let the prompt in.
  Task<PromptSubmit::Answer> Submit(Host& host, const PromptSubmit& event,
                                    Next<PromptSubmit> next) {
    co_await EndLastCommand(host);
    PromptSubmit::Answer answer = co_await next(event);  // Hooks see the prompt as it was typed.
    if (!answer.text) co_return answer;
    Result<Expansion> expanded = co_await Expand(host, std::move(*answer.text));
    if (!expanded) co_return PromptSubmit::Drop(expanded.error().message);
    answer.text = std::move(expanded.value().text);
    if (event.origin || event.command || host.session().edition < 2) co_return answer;
    std::ranges::move(co_await AttachMentions(host, std::move(expanded.value().written)),
                      std::back_inserter(answer.context));
    co_return answer;
  }

  Task<ToolCheck::Answer> Check(Host& host, const ToolCheck& call, Next<ToolCheck> next) {
    // A run that is resumed raises no prompt.
    const Json state = state_ ? *state_ : (co_await host.GetState(kGrantsKey)).value().value;
    for (const SlashCommand& command : commands_) {
      if (!command.limits ||
          std::count(state.begin(), state.end(), kLimitsMark + command.FullName()) == 0)
        continue;
      if (auto reason = co_await WhyForbidden(host, command, call))
        co_return ToolCheck::Deny(std::move(*reason));
    }
    co_return co_await next(call);
  }

 private:
  // A prompt that names no command stays as it is.
  Task<Result<Expansion>> Expand(Host& host, std::string prompt) {
    static const RE2 call(R"((?s)\s*/(\S+)\s*(.*?)\s*)");
    std::string name;
    std::string arguments;
    if (!RE2::FullMatch(prompt, call, &name, &arguments)) co_return Expansion{prompt, prompt};
    BOOST_OUTCOME_CO_TRY(const SlashCommand* command, Find(name));
    if (command == nullptr) co_return Expansion{prompt, prompt};
    if (command->refusal)
      co_return Error{ErrorCode::kRefused, Concat("/", name, " is refused: ", *command->refusal)};
    co_await Begin(host, *command);
    BOOST_OUTCOME_CO_TRY(Expansion expansion,
                         co_await Expanded(host, *command, std::move(arguments)));
    if (expansion.text.empty())
      co_return Error{ErrorCode::kInvalidArgument, command->file + " is empty"};
    co_return expansion;
  }

  // A subagent stays under the limits of the command that its parent runs.
  Task<> EndLastCommand(Host& host) {
    const Json last = (co_await host.GetState(kGrantsKey)).value().value;
    state_.emplace();
    for (const Json& each : last) {
      if (host.session().agent && each.get<std::string>().starts_with(kLimitsMark))
        state_->push_back(each);
    }
    if (!last.empty()) (co_await host.SetState(kGrantsKey, *state_)).value();
  }

  Task<> Begin(Host& host, const SlashCommand& command) {
    for (const std::string& rule : command.allowed_tools) state_->push_back(rule);
    if (command.limits) state_->push_back(kLimitsMark + command.FullName());
    if (!state_->empty()) (co_await host.SetState(kGrantsKey, *state_)).value();
  }

  // Null if there is none. A name without its plugin or folders will do while it fits only one.
  Result<const SlashCommand*> Find(const std::string& name) const {
    const SlashCommand* exact = nullptr;
    const SlashCommand* shortened = nullptr;
    std::set<std::string> meanings;
    for (const SlashCommand& each : commands_) {
      const std::string last = each.name.substr(each.name.rfind(':') + 1);
      if (name == each.FullName()) exact = &each;
      if (name != each.name && name != last && name != Concat(each.plugin, ":", last)) continue;
      shortened = &each;
      meanings.insert("/" + each.FullName());
    }
    if (exact != nullptr || meanings.size() <= 1) return exact != nullptr ? exact : shortened;
    return Error{ErrorCode::kInvalidArgument,
                 Concat("/", name, " may mean ", absl::StrJoin(meanings, " or "), "; say which")};
  }

  std::vector<SlashCommand> commands_;
  std::optional<Json> state_;  // Known from the first prompt of this opening on.
};

}  // namespace

Mod MakeMod(std::vector<SlashCommand> commands) {
  return {
      kCommandsMod, [commands = std::move(commands)](Registrar& on, const Json&) {
        const auto all = std::make_shared<Commands>(commands);
        on.Event<PromptSubmit>(std::bind_front(&Commands::Submit, all));
        if (std::ranges::any_of(commands, [](const auto& each) { return each.limits.has_value(); }))
          on.Event<ToolCheck>(std::bind_front(&Commands::Check, all));
      }};
}

}  // namespace modrail::mods::commands
