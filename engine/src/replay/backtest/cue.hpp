// A recorded event, ready to be raised again.
#pragma once

#include "modrail/engine/backtest.hpp"
#include "modrail/kernel/event_type.hpp"

namespace modrail::engine {

using SharedRecords = std::shared_ptr<const std::vector<Record>>;

// What the cues of one call share.
struct PastCall {
  ToolUse use;
  std::optional<std::string> requested_by;
  std::optional<bool> read_only;
  std::optional<Json> final_input;
  std::optional<ToolResult> result;  // The tool's own, if it ran.
  std::int64_t duration_ms = 0;
  std::optional<CallDenied> refusal;
  bool was_refused_outside = false;  // By a mod that stood outside the candidates.
  std::optional<std::string> approved_by;
  std::vector<std::string> agent_ids;  // Of the subagents that it started.
};

struct Cue {
  enum class Kind {
    kEvent,
    kCall,      // A call meets its gates.
    kFirstTry,  // The same, where it then waited for an approval until another opening.
    kEnd,       // A call's tool has ended.
  };

  Kind kind = Kind::kEvent;
  std::string_view event;
  std::int64_t seq = 0;       // The record that a finding names.
  std::int64_t position = 0;  // The record at which it happened.
  std::int64_t time_ms = 0;
  std::string cwd;
  std::shared_ptr<PastCall> call;
  kernel::Input input;  // Of a kEvent; null if no candidate listens to it.
  std::any answer;      // What its bottom gave.
  SharedRecords records = std::make_shared<const std::vector<Record>>();
  std::vector<Say> says;

  // Tells it from the others of its event, so that a hook's record of it and a transcript's can be
  // paired.
  std::string subject;
  // Another session that has any of these has the same event.
  std::vector<std::size_t> identities;
  bool counts = true;
  bool reopens = false;    // The candidates were loaded afresh just before it.
  bool is_firing = false;  // They served another agent as its hook, and saw no result under `next`.
};

// The events that are raised for a cue, of which `event` is the one that findings name.
std::span<const std::string_view> EventsOf(const Cue& cue);

// Whether a handler can object to it, which makes it a decision.
bool IsDecision(const Cue& cue);

// What the handlers of `events` among `records` objected to or rewrote.
std::vector<Say> SaysOn(std::span<const Record> records, std::span<const std::string_view> events);

// An event whose bottom gives the plainest answer. Fields that are left out have their defaults.
Result<Cue> CueOfFields(std::string_view event, const Json& fields);

PastEvent PastEventOf(const Cue& cue);
// `number` tells its call from others.
Result<Cue> CueOf(const PastEvent& past, std::size_t number);

}  // namespace modrail::engine
