#pragma once

#include <functional>
#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods {

using AddParts = std::function<Task<>(Host&, const std::string& cwd, PromptParts&)>;

// Has `add` work on the parts of the system prompt, after the mods beneath. A replay of the first
// edition finds the texts of its sections on `prompt.compose`, where they were added then.
void OnAssembly(Registrar& on, AddParts add);

}  // namespace modrail::mods
