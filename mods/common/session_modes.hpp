#pragma once

#include <map>
#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods {

// The permission mode that each agent of a session is in by now. The mod `permissions` keeps it,
// from each opening on.
struct SessionModes {
  // `otherwise` holds without that mod, and in the replay of a session of the first edition.
  static std::string Of(const SessionInfo& session, const std::string& otherwise = "") {
    const auto modes = session.Shared<SessionModes>();
    const auto found = modes->by_session.find(session.id);
    return found == modes->by_session.end() ? otherwise : found->second;
  }

  std::map<std::string, std::string> by_session;
  bool is_attended = false;  // Whether a person can be asked without suspending the run.
};

}  // namespace modrail::mods
