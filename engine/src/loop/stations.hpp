#pragma once

// The loop, its long stations, and what the host shares with them.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// Goes from station to station until the open run has ended or the log has failed. It is abandoned
// if the run must be suspended.
Task<> Loop(std::shared_ptr<Leg> leg);

// Raises turn.step and gives the conversation its reply, or gives the error that stands instead.
Task<std::optional<ModelError>> AskModel(Leg& leg);

// The bottom of prompt.submit.
Task<PromptSubmit::Answer> AskPromptHooks(kernel::Scope scope, const PromptSubmit& event);

// One request outside the conversation, without tools. It fills in the key and the digest.
Task<TurnStep::Answer> RequestAside(kernel::Scope scope, ModelRequested requested,
                                    std::string prompt,
                                    std::optional<std::int64_t> timeout_ms = {});
// The bottom of model.fork.
Task<TurnStep::Answer> RequestFork(kernel::Scope scope, ModelFork fork);

// Answers each call of the last reply that has no answer yet, then raises PostToolBatch.
Task<> RunBatch(Leg& leg);

// Raises context.check and does as it answers. Says whether a compaction has begun.
Task<bool> MakeRoom(kernel::Scope scope);

// Raises session.compact and PreCompact, and the events of FinishCompaction if a mod wraps them.
Task<> Compact(Leg& leg);
// What session.compact comes to if no mod answers it.
Task<SessionCompact::Answer> Summarise(kernel::Scope scope, const SessionCompact& event);
// Raises PostCompact, and SessionStart so that hooks can say again what the summary has lost,
// unless Compact has done so.
Task<> FinishCompaction(Leg& leg);

// These two do all of it at once, beneath `scope`, which must have the conversation to itself. The
// first gives the reason if nothing was compacted.
Task<std::optional<std::string>> CompactInGap(kernel::Scope scope, std::string trigger,
                                              std::string instructions);
Task<> ClearInGap(kernel::Scope scope);

}  // namespace modrail::engine
