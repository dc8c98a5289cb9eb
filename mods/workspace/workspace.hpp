#pragma once

#include "modrail/mod.hpp"
#include "mods/common/workplace.hpp"

namespace modrail::mods::workspace {

// What the configuration adds to the mod's options. Each member may be empty.
struct Setup {
  // The rules by which a search leaves files out.
  std::function<Task<rules::Policy>(Host&)> policy_of;
  // Gives the workplace its kind, its environment and all that goes with them. It runs nothing.
  // Without it, the tools act here, and the model is told of no scratch folder.
  std::function<void(const SessionInfo&, Workplace&)> furnish;
  std::string environment = environments::kLocal;  // As the user wrote it.
};

// The mod that Workspace() gives, with `setup`.
Mod MakeMod(Json options, Setup setup);

}  // namespace modrail::mods::workspace
