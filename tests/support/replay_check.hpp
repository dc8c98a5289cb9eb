#pragma once

#include "modrail/runner.hpp"
#include "tests/support/scratch.hpp"

namespace modrail::test {

// Holds what a run adds to a session to this: exported, imported and replayed, it does not diverge.
// A test's mods write to the test's own variables, so the replay is made by a copy of the process
// from before the run.
class ReplayCheck {
 public:
  ReplayCheck(const RunnerOptions& runner, const SessionOptions& session, std::int64_t after_seq);
  ReplayCheck(const ReplayCheck&) = delete;
  ReplayCheck& operator=(const ReplayCheck&) = delete;
  ~ReplayCheck();

  // Gives the divergence, or nothing.
  std::string Finish(asio::io_context& loop, EventStore& store, const std::string& session_id);

 private:
  Scratch folder_;
  int child_ = 0;
  int go_ = -1;
};

}  // namespace modrail::test
