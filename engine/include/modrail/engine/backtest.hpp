#pragma once

// What other mods, the candidates, would have decided in recorded sessions. Their effects that are
// safe to repeat, such as hook scripts, do run; tools and models never do. Their state is scratch.
// Nothing here takes a lock or writes to the log.
//
// Await these tasks on one thread or strand, where the mods and the callbacks then run. What is
// passed by reference must outlive the task, which a cancellation does not cut short. The reports
// are plain values.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "modrail/engine/inspect.hpp"
#include "modrail/engine/registrar.hpp"
#include "modrail/persistence/event_store.hpp"

namespace modrail {

// An event in a form that needs no log. Its JSON is that of saved cases, which people edit.
struct PastEvent {
  // Without it, this is a call at its gates. With PostToolUse or PostToolUseFailure it is the end
  // of one, and raises `tool.output` too.
  std::optional<std::string> event;
  std::optional<std::string> tool;  // These five are for a call and for its end.
  Json input;
  std::optional<std::string> output;
  Json structured;
  std::optional<bool> failed;
  Json fields;  // These two are for any other event. `answer` is what its bottom gives.
  Json answer;
  std::optional<std::string> cwd;
  std::optional<std::int64_t> time_ms;
  std::optional<bool> reopens;  // The mods are loaded afresh before it.
  MODRAIL_FIELDS(PastEvent, event, tool, input, output, structured, failed, fields, answer, cwd,
                 time_ms, reopens)
};

// An event of a session, and what the candidates alone said to it.
struct BacktestStep {
  PastEvent event;
  std::int64_t seq = 0;
  std::optional<std::string> tool_use_id;
  Say say;
  bool is_decision = false;  // One that counts, and that they could make.
  bool was_heard = false;    // Otherwise it has left no trace in them.
};

struct BacktestOptions {
  // The candidates for a session whose directory was `root`, outermost first.
  std::function<Result<std::vector<Mod>>(const std::string& root)> mods_for;
  // Whether a recorded say no longer counts. `records` are those of its call or prompt. By default
  // that is so if a candidate has its mod's name. A person's or an imported refusal always counts.
  std::function<bool(const Say&, std::span<const Record> records)> replaces;
  // If it names any events, only those are raised beside the gates. Otherwise all are.
  std::vector<std::string> more_events;
  // So many sessions are tested at once. Within each, the events are raised one after another.
  int jobs = 8;
  // Told how many records have been dealt with.
  std::function<void(std::int64_t records)> on_progress;
  // Called just before `mods_for`, with the session as it was recorded at some point after its
  // first opening.
  std::function<void(const SessionState&)> on_session;
  // Awaited before each event, and the sessions are then tested one at a time. `seq` is of the
  // record as of which it is raised. An error leaves that event undetermined.
  std::function<Task<Result<void>>(const std::string& session_id, std::int64_t seq)> prepare;
  // Given each session's events, in the order of the report.
  std::function<void(const std::string& session_id, const std::string& root,
                     std::vector<BacktestStep>)>
      on_steps;
};

// A decision that the candidates change, fail on, or cannot make without a tool, a model or a
// write.
struct Finding {
  std::string session_id;
  std::int64_t seq = 0;
  std::string event;
  std::optional<std::string> tool_use_id;
  std::optional<std::string> tool;
  Json input;
  Verdict before = Verdict::kAllow;
  Verdict after = Verdict::kAllow;  // For a change alone.
  std::string by;                   // The candidate, or the recorded mod that no longer counts.
  std::string reason;
  bool first = false;  // The session's first change: from here on it would have gone another way.
  std::string root;
  std::string cwd;
  MODRAIL_FIELDS(Finding, session_id, seq, event, tool_use_id, tool, input, before, after, by,
                 reason, first, root, cwd)
};

// How much one of the candidates' listeners was tested.
struct ListenerUse {
  std::string owner;
  std::string description;
  // The events of its kind, and of its tools if it names any, that could be decided.
  std::int64_t offers = 0;
  std::int64_t firings = 0;
  std::optional<std::string> flaw;
  MODRAIL_FIELDS(ListenerUse, owner, description, offers, firings, flaw)
};

struct BacktestReport {
  std::int64_t sessions = 0;
  std::int64_t decisions = 0;
  std::vector<Finding> changes;
  // A refusal because a candidate failed is one of these, and no change.
  std::vector<Finding> failures;
  std::vector<Finding> undetermined;
  std::vector<ListenerUse> listeners;
  std::vector<Error> damage;  // Of sessions that were tested only as far as they could be read.
};

struct BacktestSubject {
  std::string session_id;
  // Events up to here, such as those that a fork shares, are raised but not counted.
  std::int64_t after_seq = 0;
};

// Raises each recorded event that a candidate listens to, in order and with its recorded input, and
// adds what it finds to `report`. What transcripts repeat of each other counts once. A subagent
// begins with the state that the candidates had in its parent. After an Error, `report` has what
// was found until then.
Task<Result<void>> Backtest(std::shared_ptr<EventStore> store,
                            std::vector<BacktestSubject> subjects, const BacktestOptions& options,
                            BacktestReport& report);

// The same for one session, where damage is an Error.
Task<Result<void>> Backtest(std::shared_ptr<EventStore> store, std::string session_id,
                            const BacktestOptions& options, BacktestReport& report,
                            std::int64_t after_seq = 0);

struct EventsOutcome {
  Say say;  // To the last event.
  // Why `say` cannot be trusted, if a candidate failed or needed what it cannot have.
  std::optional<std::string> trouble;
};

// Raises `events`, of which there is at least one, in a session of their own that began in `root`.
// Nothing is read from `store`. Fails with kInvalidArgument for an event that cannot be raised.
Task<Result<EventsOutcome>> TryEvents(std::shared_ptr<EventStore> store, std::string root,
                                      std::vector<PastEvent> events,
                                      const BacktestOptions& options);

}  // namespace modrail
