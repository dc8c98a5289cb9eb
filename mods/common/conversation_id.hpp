#pragma once

#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods {

// What hooks and scripts take for the id of the session `session_id`. They tell conversations apart
// by it, so each clear gives it a new ending.
std::string ConversationId(const Host& host, const std::string& session_id);
// Without that ending.
std::string SessionOfConversation(std::string id);

// The UUID by which hooks and scripts know a record.
std::string IdOfRecord(const std::string& session_id, std::int64_t seq);
// That of the latest prompt of the session at the top; empty before the first.
std::string PromptId(const Host& host);

}  // namespace modrail::mods
