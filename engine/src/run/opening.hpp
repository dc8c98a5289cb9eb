#pragma once

#include <memory>
#include <string>

#include "engine/src/run/run.hpp"

namespace modrail::engine {

// Opens a session. If it fails, or is cancelled, no lock is left.
Task<Result<std::shared_ptr<Leg>>> OpenLeg(std::shared_ptr<const RunnerOptions> runner,
                                           JobPool jobs, SessionOptions options,
                                           std::function<void(Leg&)> take_up_agents,
                                           std::optional<ParentLink> link = {});

// Adds their names to `opened`.
Task<Result<void>> RegisterMods(Leg& leg, SessionOpened& opened);

// Writes `opened`, and goes on to SessionStarted.
Task<> RaiseOpeningStations(Leg& leg, SessionOpened opened);

// Closing again only waits for the first. A cancellation cuts SessionEnd short, and is not thrown
// on. `linger`, if given, is awaited after the last event, before the work that is left is stopped.
Task<Result<void>> CloseLeg(std::shared_ptr<Leg> leg, std::string reason,
                            std::function<Task<>()> linger = nullptr);

// RunLeg, and then it closes the session whatever came of it.
Task<Result<RunResult>> RunAndClose(std::shared_ptr<Leg> leg, RunOrder order);

}  // namespace modrail::engine
