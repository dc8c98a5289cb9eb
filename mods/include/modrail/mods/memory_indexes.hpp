#pragma once

#include <string>
#include <vector>

namespace modrail::mods {

// Where each layer of memory has its MEMORY.md, if it has one. The mod `memory` keeps them in
// SessionInfo::Shared; without that mod there are none.
struct MemoryIndexes {
  std::vector<std::string> paths;
};

}  // namespace modrail::mods
