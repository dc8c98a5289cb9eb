#include "mods/common/conversation_id.hpp"

#include <absl/strings/numbers.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::mods {

std::string ConversationId(const Host& host, const std::string& session_id) {
  const auto variables = host.variables();
  const auto found = variables.find("MODRAIL_CLEARS");  // The engine counts them there.
  std::uint32_t clears = 0;
  if (found == variables.end() || !absl::SimpleAtoi(found->second.value_or(""), &clears))
    return session_id;
  return Concat(session_id, "-cleared-", std::to_string(clears));
}

std::string SessionOfConversation(std::string id) {
  static const RE2 ending(R"(-cleared-\d+$)");
  RE2::Replace(&id, ending, "");
  return id;
}

}  // namespace modrail::mods
