#pragma once

// What a session's records add up to. The structs are for reading; later versions add fields.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include "modrail/events/record.hpp"

namespace modrail {

// The engine's own books. Fields of these types are not part of the public interface.
namespace engine {

// The station that an open run comes to next.
enum class Phase { kPrompt, kModel, kTools, kStop, kHalt };

// An entry of the effect journal.
struct EffectState {
  std::string digest;
  bool safe = true;
  std::string subject;  // The model of a step's request, or the call that a tool ran for.
  std::int64_t duration_ms = 0;
  // Empty while only its start is known.
  std::variant<std::monostate, Reply, ModelError, ToolResult, Json, Error> result;
  bool operator==(const EffectState&) const = default;

  bool finished() const { return result.index() != 0; }
};

struct CallState {
  std::string digest;  // Of an extension call's request.
  std::optional<std::string> requested_by;
  std::optional<std::string> last_run;  // The key of its latest tool run.
  std::optional<ToolOutcome> outcome;
  bool operator==(const CallState&) const = default;
};

}  // namespace engine

struct RunState {
  RunStatus status = RunStatus::kRunning;
  engine::Phase phase = engine::Phase::kPrompt;
  std::string prompt;
  std::int64_t steps = 0;
  int stop_blocks = 0;
  std::vector<ToolUse> batch;  // The calls of the last reply, until the batch has finished.
  std::string text;            // Of the last reply.
  StopReason stop = StopReason::kEndTurn;
  std::optional<Error> error;  // Why it is ending, or ended, other than by completing.
  Usage usage;
  bool operator==(const RunState&) const = default;

  bool open() const { return status == RunStatus::kRunning || status == RunStatus::kSuspended; }
};

struct SessionState {
  std::int64_t seq = 0;
  SessionSettings settings;
  std::string cwd;
  std::int64_t openings = 0;

  SessionConfigured configuration;
  // The messages before this index were sent under another system prompt or other tools.
  std::size_t configured_at = 0;
  std::vector<Message> messages;
  std::string request_digest;  // Of the configuration and the messages, grown with each.
  std::vector<std::string> waiting_context;
  std::unordered_set<std::string> tool_use_ids;  // All that the model has used.

  std::int64_t runs = 0;
  std::int64_t steps = 0;
  std::int64_t replies = 0;
  std::optional<RunState> run;  // The latest.

  // Of the open station alone: a finished one is never raised again.
  std::map<std::string, engine::EffectState> effects;
  std::map<std::string, engine::CallState> calls;

  std::map<std::pair<std::string, std::string>, StateValue> mod_state;  // By mod and name.
  std::map<std::string, std::int64_t> mod_failures;
  Usage usage;

  bool operator==(const SessionState&) const = default;
  bool run_open() const { return run && run->open(); }
};

// The only way that state changes, live or on load. No clock, no I/O, no failure: a record that
// makes no sense where it stands, such as a run's second end, is passed over.
SessionState Evolve(SessionState state, const Record& record);

// What the model is told of the call `id`, given how it ended.
ToolReply ReplyFor(const std::string& id, const ToolOutcome& outcome);

}  // namespace modrail
