#pragma once

// Claude Code's names for the kinds of text that go along with a message.

#include <string>
#include <vector>

namespace modrail::mods::remote {

// The nearest kind for what the mod `author` adds on `event`.
std::string TypeOfAttachment(const std::string& author, const std::string& event);

// All that it can give.
std::vector<std::string> TypesOfAttachments();

}  // namespace modrail::mods::remote
