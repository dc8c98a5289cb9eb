#include "engine/src/loop/commands.hpp"

#include <re2/re2.h>

#include "engine/src/journal/effects.hpp"
#include "engine/src/loop/stations.hpp"
#include "engine/src/session/gap.hpp"
#include "engine/src/session/services.hpp"
#include "engine/src/session/title.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

std::vector<CommandDefinition> BuiltinCommands(const Leg& leg) {
  std::vector<CommandDefinition> all{
      {"clear", "Empty the conversation", {}, "builtin"},
      {"compact", "Replace the older messages by a summary", "[ADVICE]", "builtin"},
      {"rename", "Give the session a title", "[TITLE]", "builtin"}};
  for (const auto& [name, command] : leg.wiring().builtin_commands)
    all.push_back(command->definition);
  return all;
}

CommandRun::Answer Rejection(std::string reason) {
  CommandRun::Answer answer = CommandRun::Refuse(std::move(reason));
  answer.is_rejected = true;
  return answer;
}

Task<CommandRun::Answer> RenameSession(kernel::Scope scope, std::string title) {
  // As an effect, so that in a replay a timer's title comes between the same two events.
  (void)co_await Remember(JournalOf(scope), scope.Extended("/rename"), "session.rename", nullptr,
                          true);
  GiveTitle(scope, title);
  const std::optional<std::string>& now = StateOf(scope).title;
  co_return CommandRun::Answer{
      .text = now ? "The session's title is: " + *now
                  : "The session has no title. Give it one with /rename TITLE.",
      .is_text_display_only = true};
}

Task<CommandRun::Answer> ServeByFunction(kernel::Scope scope,
                                         std::shared_ptr<const BuiltinCommand> command,
                                         CommandRun event) {
  Host host(std::make_shared<kernel::Frame>(std::move(scope), command->identity, "command"));
  try {
    co_return co_await command->serve(host, event);
  } catch (...) {
    if (IsCancellation(std::current_exception())) throw;
    co_return CommandRun::Refuse(
        Concat("/", event.command, " failed: ", ExceptionMessage(std::current_exception())));
  }
}

Task<CommandRun::Answer> ServeOwnCommand(kernel::Scope scope, const CommandRun& event) {
  const auto& of_mods = WiringOf(scope).builtin_commands;
  if (const auto found = of_mods.find(event.command); found != of_mods.end())
    co_return co_await ServeByFunction(std::move(scope), found->second, event);
  if (event.command == "rename") co_return co_await RenameSession(std::move(scope), event.args);
  if (event.command == "clear") {
    co_await ClearInGap(std::move(scope));
  } else if (const auto skip = co_await CompactInGap(std::move(scope), "manual", event.args)) {
    co_return CommandRun::Answer{"Nothing was compacted: " + *skip, {}, true, 1};
  }
  co_return CommandRun::Answer{.text = "", .is_text_display_only = true};
}

Task<CommandRun::Answer> ServeUnknownCommand(kernel::Scope scope, const CommandRun& event) {
  Leg& leg = Leg::Of(scope);
  const CommandRun::Answer done{.text = "", .is_text_display_only = true};
  // These change only a session's looks or speed, and a rejection would end what the mod is about.
  if (event.command == "rename" || event.command == "color" || event.command == "fast") {
    leg.Warn(scope, Concat(event.origin.value_or("a mod"), " ran /", event.command,
                           ", which does nothing here"));
    co_return done;
  }
  const UiCommand asked{
      .origin = event.origin.value_or(""), .command = event.command, .args = event.args};
  if (leg.state().settings.surface) {
    const Result<Json> queued =
        co_await CallService(scope, UiCommand::kName, &asked, ToJson(asked), true);
    if (queued) co_return done;
  }
  co_return Rejection(Concat("there is no command /", Abbreviate(event.command, 100),
                             " that a mod can run; command.list has those"));
}

// The conversation is changed only between turns. A timer's choice of a model waits for that too,
// as a person's would, but a handler cannot wait, and its choice holds from the next step.
bool NeedsGap(const kernel::Scope& scope, const std::string& command) {
  if (command == "clear" || command == "compact") return true;
  return command != "rename" && Key(scope.key()).kind() == Key::Kind::kTimer;
}

// It gives the answer of a mod that has taken the command over. Otherwise `event` has the arguments
// that the handlers have let through.
Task<std::optional<CommandRun::Answer>> OfferCommand(kernel::Scope scope, CommandRun& event) {
  const auto args = std::make_shared<std::optional<std::string>>();
  const auto pass = [args](kernel::Scope, const CommandRun& passed) -> Task<CommandRun::Answer> {
    *args = passed.args;
    co_return CommandRun::Answer();
  };
  CommandRun::Answer answer = (co_await kernel::Raise(scope, event, pass)).answer;
  if (!*args) co_return answer;
  event.args = **args;
  co_return std::nullopt;
}

Task<CommandRun::Answer> ServeCommandForMod(kernel::Scope scope, const CommandRun& event) {
  Leg& leg = Leg::Of(scope);
  const CommandKind kind = KindOfCommand(leg, event.command);
  if (kind == CommandKind::kOfMod || leg.info().edition < 2) co_return UnservedCommand(event);
  if (kind == CommandKind::kUnknown) co_return co_await ServeUnknownCommand(scope, event);
  if (kind == CommandKind::kPrompt) {
    const Result<void> queued = QueuePrompt(
        scope, {.origin = event.origin.value_or(""), .text = PromptFor(event), .own_turn = true});
    co_return queued ? CommandRun::Answer() : Rejection(queued.error().message);
  }
  if (!NeedsGap(scope, event.command)) co_return co_await ServeOwnCommand(scope, event);
  const Result<Gap> gap = co_await AwaitGap(scope, "run /" + event.command, IfTurnRuns::kWait);
  if (!gap) co_return Rejection(gap.error().message);
  co_return co_await ServeOwnCommand(scope, event);
}

}  // namespace

std::string CommandMeantBy(const Leg& leg, const std::string& name) {
  if (leg.info().edition < 2 || KindOfCommand(leg, name) != CommandKind::kUnknown) return name;
  for (const auto& [own, command] : leg.wiring().commands) {
    if (command.aliases && std::ranges::count(*command.aliases, name) != 0) return own;
  }
  for (const auto& [own, command] : leg.wiring().builtin_commands) {
    const auto& aliases = command->definition.aliases;
    if (aliases && std::ranges::count(*aliases, name) != 0) return own;
  }
  // A plugin's command may be named without the plugin, while that fits only one.
  const auto& all = leg.wiring().prompt_commands;
  const auto fits = [&](const auto& each) { return each.first.ends_with(":" + name); };
  return std::ranges::count_if(all, fits) == 1 ? std::ranges::find_if(all, fits)->first : name;
}

CommandKind KindOfCommand(const Leg& leg, const std::string& name) {
  if (leg.wiring().commands.contains(name)) return CommandKind::kOfMod;
  // A model has written a subagent's prompts, and may reach no command by them.
  if (leg.info().edition < 2 || leg.state().agent) return CommandKind::kUnknown;
  if (leg.wiring().prompt_commands.contains(name)) return CommandKind::kPrompt;
  const bool is_own = std::ranges::count(BuiltinCommands(leg), name, &CommandDefinition::name) != 0;
  return is_own ? CommandKind::kOfEngine : CommandKind::kUnknown;
}

std::optional<SlashCall> CommandIn(const Leg& leg, const std::string& prompt) {
  static const RE2 form(R"((?s)\s*/(\S+)\s*(.*?)\s*)");
  SlashCall call;
  if (!RE2::FullMatch(prompt, form, &call.name, &call.args)) return std::nullopt;
  call.name = CommandMeantBy(leg, call.name);
  const CommandKind kind = KindOfCommand(leg, call.name);
  // "/clear the cache" is more likely meant for the model.
  const auto takes_nothing = [&call](const CommandDefinition& each) {
    return each.name == call.name && !each.argument_hint;
  };
  const bool is_sentence = kind == CommandKind::kOfEngine && !call.args.empty() &&
                           std::ranges::any_of(BuiltinCommands(leg), takes_nothing);
  return kind == CommandKind::kUnknown || is_sentence ? std::nullopt : std::optional(call);
}

std::vector<CommandDefinition> ListCommands(const Leg& leg) {
  std::vector<CommandDefinition> all;
  for (const auto& [name, command] : leg.wiring().commands) all.push_back(command);
  for (const auto& [name, command] : leg.wiring().prompt_commands) {
    if (KindOfCommand(leg, name) == CommandKind::kPrompt) all.push_back(command);
  }
  for (CommandDefinition& command : BuiltinCommands(leg)) {
    if (KindOfCommand(leg, command.name) == CommandKind::kOfEngine)
      all.push_back(std::move(command));
  }
  return all;
}

Task<CommandRun::Answer> RaiseCommand(kernel::Scope scope, CommandRun event) {
  event.command = CommandMeantBy(Leg::Of(scope), event.command);
  co_return (co_await kernel::Raise(std::move(scope), std::move(event), ServeCommandForMod)).answer;
}

Task<std::optional<CommandRun::Answer>> RaiseCommandOfRun(kernel::Scope scope, CommandRun& event) {
  const CommandKind kind = KindOfCommand(Leg::Of(scope), event.command);
  if (kind == CommandKind::kOfMod)
    co_return (co_await kernel::Ask(scope, event, UnservedCommand(event))).answer;
  if (kind == CommandKind::kOfEngine)
    co_return (co_await kernel::Raise(scope, event, ServeOwnCommand)).answer;
  co_return co_await OfferCommand(scope, event);
}

CommandRun::Answer UnservedCommand(const CommandRun& event) {
  return CommandRun::Refuse(Concat("No mod answered the command /", event.command, "."));
}

Result<void> QueuePrompt(const kernel::Scope& scope, const std::string& mod, std::string text) {
  return QueuePrompt(scope, {.origin = mod, .text = std::move(text)});
}

Result<void> QueuePrompt(const kernel::Scope& scope, PromptQueue prompt) {
  Leg& leg = Leg::Of(scope);
  const SessionState& state = leg.state();
  // A resumed handler's prompt is counted already, and must not be refused for the limit.
  if (state.effects.contains(scope.key())) return Ok();
  BOOST_OUTCOME_TRY(CheckPrompt(prompt.text));
  if (state.steering.size() >= kQueuedPromptsMax ||
      (state.run_open() && state.run->progress.queued_prompts >= kQueuedPromptsMax))
    return Error{ErrorCode::kTooLarge,
                 Concat("mods may queue ", kQueuedPromptsMax, " prompts for one run at most")};
  if (leg.info().edition >= 2 && state.unattended_prompts >= kQueuedPromptsMax) {
    const std::string why = Concat("mods have sent ", kQueuedPromptsMax,
                                   " prompts since the user last did, which is the limit");
    leg.Warn(scope, Concat("a prompt of ", prompt.origin, " is refused: ", why));
    return Error{ErrorCode::kTooLarge, why};
  }
  // A subagent's run is one turn.
  if (state.agent || prompt.own_turn == false) prompt.own_turn.reset();
  leg.journal().Write(PromptQueued{
      scope.key(), prompt.origin, std::move(prompt.text), {}, prompt.own_turn, prompt.as_user});
  leg.run().Announce();
  return Ok();
}

Task<SessionReceive::Answer> ReceiveFromMod(kernel::Scope scope, std::string mod,
                                            std::string text) {
  const auto echo = [](kernel::Scope, const SessionReceive& event) -> Task<SessionReceive::Answer> {
    co_return SessionReceive::Answer{event.text};
  };
  SessionReceive::Answer answer =
      (co_await kernel::Raise(scope, SessionReceive{std::move(text), mod}, echo)).answer;
  if (answer.consumed) answer.text.reset();
  if (answer.text && mod.starts_with(kAgentSenderPrefix))
    answer.text = TextFromAgent(mod.substr(kAgentSenderPrefix.size()), *answer.text);
  else if (answer.text)
    answer.text =
        Concat("A message from the mod ", mod, ", and not from the user:\n", *answer.text);
  co_return answer;
}

std::string PromptFor(const CommandRun& event) {
  return Concat("/", event.command, event.args.empty() ? "" : " ", event.args);
}

}  // namespace modrail::engine
