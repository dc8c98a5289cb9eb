#pragma once

// Slash commands, whether the user types them or a mod runs them.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// How many prompts mods may send for one run, or before the user sends one again.
inline constexpr int kQueuedPromptsMax = 100;

enum class CommandKind {
  kUnknown,
  kOfMod,     // A handler of command.run serves it.
  kPrompt,    // It stands for a prompt.
  kOfEngine,  // Such as "clear", or one from Registrar::BuiltinCommand.
};

// The name of the command that `name` is an alias or a short form of, or else `name`.
std::string CommandMeantBy(const Leg& leg, const std::string& name);
CommandKind KindOfCommand(const Leg& leg, const std::string& name);
// The command that `prompt` runs, if any.
std::optional<SlashCall> CommandIn(const Leg& leg, const std::string& prompt);
std::vector<CommandDefinition> ListCommands(const Leg& leg);

// Raises command.run for a mod.
Task<CommandRun::Answer> RaiseCommand(kernel::Scope scope, CommandRun event);
// The same for the command that the open run began with. It gives no answer if the command stands
// for a prompt and the handlers let it through, and then leaves its arguments in `event`.
Task<std::optional<CommandRun::Answer>> RaiseCommandOfRun(kernel::Scope scope, CommandRun& event);

CommandRun::Answer UnservedCommand(const CommandRun& event);

// The bottom of prompt.queue.
Result<void> QueuePrompt(const kernel::Scope& scope, PromptQueue prompt);
Result<void> QueuePrompt(const kernel::Scope& scope, const std::string& mod, std::string text);

std::string PromptFor(const CommandRun& event);
// Raises session.receive. The answer has what the model is to read, unless a mod has taken it.
Task<SessionReceive::Answer> ReceiveFromMod(kernel::Scope scope, std::string mod, std::string text);

}  // namespace modrail::engine
