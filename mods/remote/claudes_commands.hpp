#pragma once

// The commands that Claude Code has built in.

#include <string>
#include <vector>

#include "modrail/mod.hpp"
#include "mods/remote/selection.hpp"

namespace modrail::mods::remote {

bool IsClaudesCommand(const std::string& name);

// Those that modrail lacks, and that the handler's matcher picks out.
std::vector<std::string> LackingCommandsOf(const Selection& selection);

// Makes `name` a command, so that its hooks run. Beneath them it is rejected.
void StandInForCommand(Registrar& on, const std::string& name);

}  // namespace modrail::mods::remote
