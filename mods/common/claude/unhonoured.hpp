#pragma once

// The members of a classic hook's answer on which modrail does not act.

#include <string>
#include <vector>

#include "modrail/mod.hpp"

namespace modrail::mods {

// Removes them from `answer`, and gives the names of those that ask for something.
std::vector<std::string> TakeUnhonoured(Json& answer);

// Warns the user of each, once in a session. `who` gave them. A name that TakeUnhonoured
// does not give is one that only other events take.
Task<> TellOfUnhonoured(Host& host, std::string who, std::vector<std::string> names);

}  // namespace modrail::mods
