#pragma once
// What happened in a session, and why. None of this loads a mod or writes anything.
//
// Any thread may call these functions, and a failure changes nothing. The store must outlive the
// task. The results are plain values, which are the caller's own.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "modrail/events/state.hpp"
#include "modrail/persistence/event_store.hpp"

namespace modrail {

// Fails with kInvalidArgument if the session has no record `seq`.
Task<Result<SessionState>> LoadSessionAt(EventStore& store, std::string session_id,
                                         std::int64_t seq);

// A request as its provider was given it.
struct RebuiltRequest {
  std::int64_t seq = 0;  // Of its record.
  std::string model;
  std::optional<std::string> effort;
  std::optional<std::int64_t> max_output_tokens;
  std::string system;
  std::vector<ToolDefinition> tools;
  std::vector<Message> messages;
  std::size_t prefix_changed_at = 0;
  // Whether it has the recorded digest. It has not if a mod changed what a summary was made from.
  bool exact = false;
  std::optional<SearchScope> web_search;
  MODRAIL_FIELDS(RebuiltRequest, seq, model, effort, max_output_tokens, system, tools, messages,
                 prefix_changed_at, exact, web_search)
};

// The last request at or before the record `seq`.
Task<Result<RebuiltRequest>> RebuildRequest(EventStore& store, std::string session_id,
                                            std::int64_t seq);

// One mod's part in a decision.
struct Say {
  Verdict verdict = Verdict::kAllow;
  std::string by;  // A mod; "user" for a person; "transcript" for an imported refusal.
  std::string reason;
  bool answers_ask = false;  // It would not have been said if nobody had asked.
  MODRAIL_FIELDS(Say, verdict, by, reason, answers_ask)
};

// One call, and all that came of it.
struct CallStory {
  std::string tool_use_id;
  std::string tool;
  Json input;  // As it was asked for.
  std::optional<std::string> requested_by;
  std::int64_t seq = 0;  // Of the record that asks for it.
  std::int64_t time_ms = 0;
  std::string key;
  std::string cwd;                  // When it was judged.
  std::optional<Json> final_input;  // If its tool was started with another.
  std::optional<ToolOutcome> outcome;
  std::vector<Record> records;   // In order, but for those of `calls`.
  std::vector<CallStory> calls;  // The extension calls that were made under it.

  // What rewrote, asked about or refused it before it ran, or afterwards.
  std::vector<Say> says() const;
  Verdict verdict() const;
  // False if it never met a guard: its input was invalid, or the run ended first.
  bool was_judged() const;
  // Whether another agent made the call, and put it to the mods, as `modrail hook` does.
  bool is_from_outside() const;
};

// Sorts a session's records by call. Give it all of them, in order. It copies what it keeps, and is
// for one thread at a time. A call that `modrail hook` has seen and a transcript holds has two
// stories with one id.
class CallTracker {
 public:
  // Gives the innermost call that `record` belongs to, or null. The next record may invalidate it.
  const CallStory* Add(const Record& record);
  // The calls whose station has finished, in the order of asking; with `all`, the open ones too.
  std::vector<CallStory> Take(bool all = false);

  const SessionState& state() const { return state_; }

 private:
  using Places = std::multimap<std::string, std::size_t, std::less<>>;  // In `open_`.

  CallStory* Find(const Record& record);
  CallStory* FindByKey(std::string_view key);
  CallStory* FindById(std::string_view id);
  CallStory& Open(CallStory call);
  std::vector<CallStory> TakeOpen();

  SessionState state_;
  std::vector<CallStory> open_;
  Places by_station_;
  Places by_id_;  // Nested calls lead to the outermost.
  std::vector<CallStory> finished_;
};

// The latest call with this id, in the session or else in one of its subagents. It says whose it
// is. What `modrail hook` logged of it and what a transcript tells make one story.
Task<Result<std::pair<std::string, CallStory>>> ExplainCall(EventStore& store,
                                                            std::string session_id,
                                                            std::string tool_use_id);

// The sessions of the subagents that a session has started, at any depth.
Task<Result<std::vector<std::string>>> ListDescendants(EventStore& store, std::string session_id);

struct CallSummary {
  std::int64_t seq = 0;
  std::string tool_use_id;
  std::string tool;
  Json input;
  Verdict verdict = Verdict::kAllow;
  std::optional<std::string> by;
  std::string result;  // Its start, or that of the reason for a refusal.
  std::string result_digest;
  std::optional<Json> final_input;  // If a mod rewrote it.
  MODRAIL_FIELDS(CallSummary, seq, tool_use_id, tool, input, verdict, by, result, result_digest,
                 final_input)
};

// One side of a comparison.
struct SessionDigest {
  std::string session_id;
  std::optional<std::int64_t> parts_at;  // Its first record that the other lacks, if it has one.
  std::string parts_with;                // That record in words.
  std::optional<RunStatus> status;
  std::int64_t turns = 0;
  std::int64_t calls = 0;
  std::int64_t refusals = 0;
  Usage usage;
  std::optional<double> cost_usd = 0.0;
  MODRAIL_FIELDS(SessionDigest, session_id, parts_at, parts_with, status, turns, calls, refusals,
                 usage, cost_usd)
};

// A call that only one side makes, or that both make with another decision or result.
struct CallDifference {
  std::optional<CallSummary> a;
  std::optional<CallSummary> b;
  MODRAIL_FIELDS(CallDifference, a, b)
};

struct SessionDiff {
  SessionDigest a;
  SessionDigest b;
  std::int64_t same_calls = 0;
  std::vector<CallDifference> calls;
  MODRAIL_FIELDS(SessionDiff, a, b, same_calls, calls)

  bool same() const { return !a.parts_at && !b.parts_at; }
};

// Compares what was said, asked for and decided. Times, ids and openings do not count.
Task<Result<SessionDiff>> DiffSessions(EventStore& store, std::string a, std::string b);

}  // namespace modrail
