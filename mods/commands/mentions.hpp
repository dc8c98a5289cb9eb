#pragma once

#include <string>
#include <vector>

#include "modrail/mod.hpp"

namespace modrail::mods::commands {

// For each @PATH in `text` that exists, a note for the model with the file's text or the folder's
// files. They are fetched by calls of Read and Glob, so every rule, hook and approval applies. A
// path with a space is written as @"a b" or @a\ b. What stands in backticks is passed over.
Task<std::vector<std::string>> AttachMentions(Host& host, std::string text);

}  // namespace modrail::mods::commands
