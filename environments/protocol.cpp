#include "environments/protocol.hpp"

namespace modrail::environments {

Result<std::vector<Json>> ReadMessage(std::string_view line) {
  std::vector<Json> messages;
  if (!line.starts_with("{\"")) return messages;
  BOOST_OUTCOME_TRY(messages.emplace_back(), ParseJson(line, kMessageLimits));
  return messages;
}

}  // namespace modrail::environments
