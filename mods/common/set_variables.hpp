#pragma once

#include "modrail/mod.hpp"
#include "platform/spawn.hpp"

namespace modrail::mods {

// Puts what mods have set or unset with env.set on top of the variables of `command`.
inline void ApplySetVariables(const Host& host, Command& command) {
  for (const auto& [name, value] : host.variables()) {
    if (value) {
      command.environment[name] = *value;
    } else {
      command.environment.erase(name);
      command.not_inherited.insert(name);
    }
  }
}

}  // namespace modrail::mods
