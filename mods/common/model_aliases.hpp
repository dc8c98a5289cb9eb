#pragma once

#include <string>

namespace modrail::mods {

// Whether Claude Code takes `name` for a family of models, as it does "haiku" and "opus[1m]".
// Host::ModelFor says which model that is in a session.
bool IsModelAlias(const std::string& name);

// Whether "PROVIDER/NAME" is one of Claude's that take an effort as it is, and not as a budget.
bool TakesLevelsOfEffort(const std::string& model);
// Claude Code always names an effort for those, and this one unless it is given another.
inline constexpr const char* kUsualEffort = "medium";

}  // namespace modrail::mods
