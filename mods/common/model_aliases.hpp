#pragma once

#include <string>

namespace modrail::mods {

// Whether Claude Code takes `name` for a family of models, as it does "haiku" and "opus[1m]".
// Host::ModelFor says which model that is in a session.
bool IsModelAlias(const std::string& name);

}  // namespace modrail::mods
