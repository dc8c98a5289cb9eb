#pragma once
// Reaching a run from any process or thread. The caller needs no lock: a message goes to the
// session's inbox, and is durable when the call returns. A running leg sees it within a fifth of a
// second, and at the latest before its next step; otherwise the next leg does. CancelRun and
// FailRun take the lock themselves, if it is free, to end the run.
//
// A store that is passed by reference must outlive the task, and callbacks run on the caller's
// executor. If the store fails, the message may have been posted all the same. Answering or
// cancelling again is harmless, but steering again may give the text twice.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "modrail/base/clock.hpp"
#include "modrail/events/record.hpp"
#include "modrail/persistence/event_store.hpp"

namespace modrail {

struct PendingApproval {
  std::string session_id;       // A subagent's, for its calls.
  std::string root_session_id;  // The one to resume.
  std::optional<std::string> agent_type;
  std::int64_t seq = 0;  // Of the request. A call whose input changes is asked about under another.
  ApprovalRequested request;
};

struct ApprovalAnswer {
  bool allow = false;
  std::optional<std::string> reason;  // The model reads it, if the call is refused.
  // If given, the answer is for that PendingApproval::seq only.
  std::optional<std::int64_t> request;
  std::optional<std::string> principal;  // Who gives it. It is only recorded.
  // With `allow`, the call runs with this input, if its schema and the vetoes take it. That is how
  // a tool that asks the user gets its answers.
  std::optional<Json> updated_input;
};

struct ApprovalReceipt {
  PendingApproval approval;
  bool allow = false;   // The answer that stands, which is the first.
  bool is_new = false;  // Whether that is the one just given.
};

// The calls that wait for an answer, in the order of asking: those of one session and its
// subagents, or else of every session that can be read. `on_unreadable` is told of the others.
Task<Result<std::vector<PendingApproval>>> ListApprovals(
    EventStore& store, std::optional<std::string> session_id = {},
    std::shared_ptr<Clock> clock = Clock::System(),
    std::function<void(const Error&)> on_unreadable = nullptr);

// Answers for a call of the session, or of just one of its subagents. Fails with kNotFound if no
// such call was asked about, and with kConflict if it has ended without an answer.
Task<Result<ApprovalReceipt>> AnswerApproval(EventStore& store, std::string session_id,
                                             std::string tool_use_id, ApprovalAnswer answer,
                                             std::shared_ptr<Clock> clock = Clock::System());

// The four below fail with kConflict unless the session has an open run.

// Ends the run as cancelled. Says whether that is done already, as it is if the session was not
// locked.
Task<Result<bool>> CancelRun(std::shared_ptr<EventStore> store, std::string session_id,
                             std::shared_ptr<Clock> clock = Clock::System());
// Ends the run as failed with `error`, and loads no mod. Fails with kBusy if the session is locked.
Task<Result<void>> FailRun(std::shared_ptr<EventStore> store, std::string session_id, Error error,
                           std::shared_ptr<Clock> clock = Clock::System());
// Suspends it before its next step. It must not be suspended already.
Task<Result<void>> PreemptRun(EventStore& store, std::string session_id);
// Gives `text` to the model once, before its next step, by way of the guards of prompts. If the run
// ends first, that is the next run's first step. `sender` is the mod whose text it is, if any.
Task<Result<void>> SteerRun(EventStore& store, std::string session_id, std::string text,
                            std::optional<std::string> sender = {});

}  // namespace modrail
