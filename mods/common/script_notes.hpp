#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "modrail/mod.hpp"

namespace modrail::mods {

// What the scripts of a session and of its subagents have said of themselves and of each other. Get
// it with SessionInfo::Shared.
struct ScriptNotes {
  // Whether a hook names the event or the method, alone or as "noun.*".
  bool IsHooked(std::string_view name) const {
    return std::ranges::any_of(patterns,
                               [name](const std::string& each) { return Covers(each, name); });
  }

  std::set<std::string> patterns;  // Without "*".
  std::set<std::string> refused;   // The mods that plugin.register has kept out.
  std::map<std::string, std::string, std::less<>> withheld;  // Nouns, and the mod that took each.
  // The mods whose hook on the start of an MCP server is in a call of `$.mcp`.
  std::multiset<std::string> calling_within_start;
};

}  // namespace modrail::mods
