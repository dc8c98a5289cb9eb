// What the commands on a session's files share. Everything here throws ResultError.
#pragma once

#include "cli/command.hpp"
#include "modrail/engine/inspect.hpp"
#include "snapshots/history/ledger.hpp"
#include "snapshots/site.hpp"

namespace modrail::cli {

std::filesystem::path StoresOf(const EventStore& store);

// For a ScratchFolder: that folder, unless the log is read-only.
std::filesystem::path HomeOfScratch(const EventStore& store);

// The session at the top, whose files a subagent's shares.
Task<std::string> RootOf(EventStore& store, std::string session_id);

// Where a call begins, among the records of the session that made it.
snapshots::Position PositionBefore(const std::string& session_id, const CallStory& call);

// To stderr, a line each.
void PrintNotes(const std::vector<std::string>& notes);

// The place where a session that is not open has its files, as its last opening configured it.
class SessionFiles {
 public:
  // Trust is needed where the project's settings decide what is run: for a container, a pod or SSH,
  // and for a sandbox if `runs_commands`.
  static Task<std::unique_ptr<SessionFiles>> Open(EventStore& store, const Arguments& arguments,
                                                  std::string session_id, bool runs_commands);

  // Saves the files of a container or a pod, and clears it away. Without `has_changed`, one whose
  // run was cut off is left as it is, since a command may still be running there.
  Task<> Close(bool has_changed);

  snapshots::Site site;
  std::vector<std::string> secrets;

 private:
  SessionInfo info_;
  std::optional<RunStatus> status_;
};

// Runs `work`, and then `tidy` even if that has thrown.
Task<> Finally(Task<> work, std::function<Task<>()> tidy);

}  // namespace modrail::cli
