#pragma once
// One leg of one run: from its start or resumption to its end or suspension.

#include <memory>
#include <optional>

#include "engine/src/journal/live_driver.hpp"
#include "engine/src/session/leg.hpp"

namespace modrail::engine {

struct LiveLeg {
  std::shared_ptr<Leg> leg;
  LiveDriver& driver;
};
// Nothing is read or locked yet.
LiveLeg MakeLiveLeg(const asio::any_io_executor& executor, LegOptions options);

// Without `start`, the latest run is taken up.
struct RunOrder {
  std::optional<RunStarted> start;
  bool cancels = false;          // Only to end it.
  std::string task_id;           // That it starts.
  std::optional<Error> failure;  // With `cancels`: it ends as failed, for this reason.
  bool takes_queued = false;     // It starts with the oldest prompt of a mod's.
};

// A cancellation ends the run, and is not thrown on.
Task<Result<RunResult>> RunLeg(std::shared_ptr<Leg> leg, RunOrder order);

// Cancels the open run of a session that is not locked, or fails with kBusy. It needs no mods.
// With `run_seq`, a run that started at another record is left alone.
Task<Result<RunResult>> CancelUnattended(std::shared_ptr<const RunnerOptions> runner,
                                         std::string session_id,
                                         std::optional<std::int64_t> run_seq = {},
                                         std::optional<Error> failure = {});

}  // namespace modrail::engine
