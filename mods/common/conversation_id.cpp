#include "mods/common/conversation_id.hpp"

#include <re2/re2.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::mods {

std::string ConversationId(const Host& host, const std::string& session_id) {
  const std::int64_t clears = host.facts().clears;
  return clears == 0 ? session_id : Concat(session_id, "-cleared-", clears);
}

std::string IdOfRecord(const std::string& session_id, std::int64_t seq) {
  const std::string hex = Sha256({session_id, "/", Concat(seq)});
  return Concat(hex.substr(0, 8), "-", hex.substr(8, 4), "-4", hex.substr(13, 3), "-8",
                hex.substr(17, 3), "-", hex.substr(20, 12));
}

std::string PromptId(const Host& host) {
  const SessionInfo& session = host.session();
  const std::int64_t seq = host.facts().prompt_seq;
  return seq == 0 ? "" : IdOfRecord(session.agent ? session.agent->root_id : session.id, seq);
}

std::string SessionOfConversation(std::string id) {
  static const RE2 ending(R"(-cleared-\d+$)");
  RE2::Replace(&id, ending, "");
  return id;
}

}  // namespace modrail::mods
