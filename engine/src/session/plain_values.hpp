#pragma once

#include <string>

namespace modrail::engine {

// Whether a variable holds an address, a path, a sentence or a terminal's id, and neither its name
// nor any word of it suggests a secret. Mods read such values in order to store them, or to tell
// the model of them.
bool IsPlainValue(const std::string& variable, const std::string& value);

}  // namespace modrail::engine
