#pragma once

// Slash commands, whether the user types them or a mod runs them.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

enum class CommandKind {
  kUnknown,
  kOfMod,     // A handler of command.run serves it.
  kPrompt,    // It stands for a prompt.
  kOfEngine,  // "clear" or "compact".
};

CommandKind KindOfCommand(const Leg& leg, const std::string& name);
std::vector<CommandDefinition> ListCommands(const Leg& leg);

// Raises command.run for a mod.
Task<CommandRun::Answer> RaiseCommand(kernel::Scope scope, CommandRun event);
// The same for the command that the open run began with. It gives no answer if the command stands
// for a prompt and the handlers let it through, and then leaves its arguments in `event`.
Task<std::optional<CommandRun::Answer>> RaiseCommandOfRun(kernel::Scope scope, CommandRun& event);

// Raises command.run for a command that the caller goes on to perform, with the arguments that are
// then in `event`. It gives the answer of a mod that has taken the command over.
Task<std::optional<CommandRun::Answer>> OfferCommand(kernel::Scope scope, CommandRun& event);
CommandRun::Answer UnservedCommand(const CommandRun& event);

// The bottom of prompt.queue.
Result<void> QueuePrompt(const kernel::Scope& scope, const std::string& mod, std::string text);

std::string PromptFor(const CommandRun& event);

}  // namespace modrail::engine
