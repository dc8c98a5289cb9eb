#pragma once

#include "modrail/mod.hpp"

namespace modrail::mods::questions {

// Who may be asked. Without such a one, the tool is not offered.
enum class Answerer { kNobody, kAtTerminal, kAnyone };

// The tool AskUserQuestion. A call asks for approval, and whoever approves it adds `answers` to its
// input. So a question waits, resumes and replays as any approval does.
//
// Put it beneath the mod `permissions`.
Mod MakeMod(Answerer answerer);

}  // namespace modrail::mods::questions
