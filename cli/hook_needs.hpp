#pragma once

#include "cli/arguments.hpp"

namespace modrail::cli {

// What `modrail hook` must be run for, so that its mods, hooks and rules hear all that they can.
struct HookNeeds {
  std::vector<std::string> events;    // Claude Code's, in the order of a session.
  std::vector<std::string> unserved;  // Each listener that will never fire there, and why.
};

// Loads what `arguments` name, as a firing in `root` would. No handler runs, and nothing is stored.
Task<Result<HookNeeds>> NeedsOfHook(const Arguments& arguments, std::filesystem::path root);

}  // namespace modrail::cli
