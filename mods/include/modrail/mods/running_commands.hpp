#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods {

// The calls of Bash that are running in a session and its subagents, for a front end that shows
// their progress. Nothing of this is recorded, and it costs nothing unless someone looks.
struct RunningCommands {
  // Gives the start and the end of what the command has printed so far, with secrets masked. Keep a
  // copy for as long as its task runs, since the command may end meanwhile.
  using Peek = std::function<Task<std::string>()>;

  static std::shared_ptr<RunningCommands> Of(const SessionInfo& session) {
    return session.Shared<RunningCommands>();
  }

  std::list<Peek> peeks;  // The oldest first.
};

}  // namespace modrail::mods
