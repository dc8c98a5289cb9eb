// What `hook` shares with its subcommands.
#pragma once

#include "cli/commands/flags.hpp"

namespace modrail::cli {

struct HookFlags {
  std::optional<int> idle_seconds;  // For which a script mod's process waits for the next firing.
};

// Those of a firing, which `hook install` passes on.
void AddHookFlags(CLI::App& command, Arguments& arguments, HookFlags& flags);

void DefineHookInstall(CLI::App& hook, Arguments& arguments);

}  // namespace modrail::cli
