#pragma once

#include <map>
#include <optional>
#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods {

// A mod that has other models for a step names the last of them in SessionInfo::Shared. An outage
// of any other is then not waited out.
struct SpareModels {
  std::map<std::string, std::string> last_by_session;
};

// Tries the failed requests to `provider`'s models again: later, or without what is suspected. It
// is a handler, not a loop in the client, so each attempt is in the log and a resumed run goes on
// counting where it was.
void RegisterRetries(Registrar& on, const std::string& provider,
                     std::optional<std::int64_t> retries);

}  // namespace modrail::mods
