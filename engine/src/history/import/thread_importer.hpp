#pragma once

#include "engine/src/history/import/transcript_writer.hpp"
#include "modrail/engine/history.hpp"

namespace modrail::engine {

// Adds threads to their sessions in a log, beside what a hook has written there or is writing.
// The store and the report must outlive it.
class ThreadImporter {
 public:
  ThreadImporter(EventStore& store, ImportReport& report) : store_(store), report_(report) {}

  Task<Result<void>> Add(Thread thread, std::string file);

  // A parent learns of its subagents only from Link, so that it is read once for all of them.
  std::vector<std::string> Parents() const;
  Task<Result<void>> Link(std::string parent_id);

 private:
  struct Target {
    std::string id;
    std::int64_t edition = 0;
    TranscriptWriter writer;
  };

  Task<Result<void>> Load(Target& target);
  Task<Result<void>> CatchUp(Target& target);
  Task<Result<SessionLock>> AwaitLock(const Target& target);
  // Calls `write` with the session locked and the writer up to date, and stores what it adds.
  Task<Result<void>> Extend(Target& target, std::function<void()> write);

  EventStore& store_;
  ImportReport& report_;
  std::map<std::string, std::vector<SubagentNote>> subagents_;  // By parent.
};

}  // namespace modrail::engine
