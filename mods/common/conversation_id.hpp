#pragma once

#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods {

// What hooks and scripts take for the id of the session `session_id`. They tell conversations apart
// by it, so each clear gives it a new ending.
std::string ConversationId(const Host& host, const std::string& session_id);
// Without that ending.
std::string SessionOfConversation(std::string id);

}  // namespace modrail::mods
