#pragma once

#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods {

// Whether Claude Code takes `name` for a family of models, as it does "haiku" and "opus[1m]".
// Host::ModelFor says which model that is in a session.
bool IsModelAlias(const std::string& name);

// Whether a gateway would take the start of "VENDOR/NAME" for a part of the name. One that is
// nearly a provider's is a slip. What is meant for a model on this machine must not leave it.
bool BeginsWithVendor(const Host& host, const std::string& name);

// What mods call "PROVIDER/NAME". In a session at Anthropic, Claude's and a gateway's have their
// own names.
std::string ModelNameForMods(const Host& host, const std::string& session_model,
                             const std::string& whole);

// Whether "PROVIDER/NAME" is one of Claude's that take an effort as it is, and not as a budget.
bool TakesLevelsOfEffort(const std::string& model);
// Claude Code always names an effort for those, and this one unless it is given another.
inline constexpr const char* kUsualEffort = "medium";

}  // namespace modrail::mods
