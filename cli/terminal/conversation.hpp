#pragma once

#include <optional>
#include <string>

#include "cli/command.hpp"
#include "cli/terminal/interrupts.hpp"
#include "cli/terminal/live_view.hpp"

namespace modrail::cli {

int ExitStatusOf(const RunResult& result);

// A session that is driven from the command line. The prompt loop may close it and open another.
// All that it refers to must outlive it.
struct Conversation {
  // It fails with kCancelled if a signal cuts it short.
  Task<Result<void>> Open(SessionOptions options);
  // It does nothing if none is open.
  Task<Result<void>> Close(std::string reason);

  // Goes on with the open run, which `steering` steers.
  Task<Result<RunResult>> Resume(std::optional<std::string> steering);
  Task<Result<void>> Steer(std::string text);
  // Sees a run of the session to its end under a status line with `hint`, and gives the exit status
  // for it. Its result waits in `unshown`.
  Task<Result<int>> Work(Task<Result<RunResult>> run, std::string hint = "Ctrl-C stops it");
  Task<> ShowResult();

  const Arguments& arguments;  // With all that the session remembered.
  const mods::Configuration& configuration;
  std::shared_ptr<EventStore> store;
  const Runner& runner;
  LiveView& view;
  Interrupts& interrupts;
  std::optional<Session> session;
  std::optional<RunResult> unshown;
};

}  // namespace modrail::cli
