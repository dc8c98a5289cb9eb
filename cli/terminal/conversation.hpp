#pragma once

#include <optional>
#include <string>

#include "cli/command.hpp"
#include "cli/terminal/desk.hpp"
#include "cli/terminal/interrupts.hpp"
#include "cli/terminal/live_view.hpp"

namespace modrail::cli {

int ExitStatusOf(const RunResult& result);

// The settings and the mods that sessions are opened with.
struct Equipment {
  mods::Configuration configuration;
  Runner runner;
};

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
  // The same, and then it waits for what mods have left running, and runs the prompts that they
  // have queued by then.
  Task<Result<int>> WorkToRest(Task<Result<RunResult>> run);
  Task<> ShowResult();

  const Arguments& arguments;  // With all that the session remembered.
  std::shared_ptr<EventStore> store;
  Equipment equipment;
  // Reads the settings and the plugins again, for a session that has these settings.
  std::function<Task<Result<Equipment>>(SessionSettings)> equip;
  LiveView& view;
  Interrupts& interrupts;
  Desk& desk;
  std::optional<Session> session;
  std::optional<RunResult> unshown;
};

}  // namespace modrail::cli
