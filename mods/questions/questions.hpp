#pragma once

#include "modrail/mod.hpp"

namespace modrail::mods::questions {

// The tool AskUserQuestion. A call asks for approval, and whoever approves it adds `answers` to its
// input. So a question waits, resumes and replays as any approval does.
//
// Unless someone `may_answer`, the tool is not offered. Put it beneath the mod `permissions`.
Mod MakeMod(bool may_answer);

}  // namespace modrail::mods::questions
