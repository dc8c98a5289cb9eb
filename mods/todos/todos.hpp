#pragma once

#include <optional>

#include "modrail/mod.hpp"

namespace modrail::mods::todos {

// An agent's own list of things to do, which TodoWrite sets as a whole, and TaskCreate, TaskUpdate,
// TaskGet and TaskList keep item by item. If `by_item` is set, only that way is offered.
Mod MakeMod(std::optional<bool> by_item);

}  // namespace modrail::mods::todos
