#pragma once

// What a session's records add up to. The structs are for reading; later versions add fields.
//
// They are plain values, which own their contents and have no locks. Any thread may call the
// functions, as long as no other is changing the same state.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "modrail/events/record.hpp"

namespace modrail {

// The engine's own notes. Fields of these types are not part of the public interface.
namespace engine {

// The station that an open run comes to next.
enum class Phase { kPrompt, kModel, kTools, kStop, kHalt, kCompact, kCompacted, kDone };
BOOST_DESCRIBE_ENUM(Phase, kPrompt, kModel, kTools, kStop, kHalt, kCompact, kCompacted, kDone)

// An entry of the effect journal.
struct EffectState {
  std::string digest;
  bool safe = true;
  std::string subject;  // The model of a step's request, or the call that a tool ran for.
  std::int64_t duration_ms = 0;
  std::int64_t finished_seq = 0;
  // Empty while only its start is known.
  std::variant<std::monostate, Reply, ModelError, ToolResult, Json, Error> result;
  std::vector<Omission> omissions;   // Of a step's request. They last if its reply is taken.
  bool withdraws = false;            // As in ModelReplied.
  std::vector<std::string> secrets;  // As in EffectFinished.

  bool operator==(const EffectState&) const = default;
  bool finished() const { return result.index() != 0; }
};

struct CallState {
  std::string digest;  // Of an extension call's request.
  std::optional<std::string> requested_by;
  std::optional<std::string> last_run;  // The key of its latest tool run.
  std::optional<ToolOutcome> outcome;
  std::int64_t finished_seq = 0;

  bool operator==(const CallState&) const = default;
};

struct ApprovalState {
  std::int64_t seq = 0;
  int round = 1;  // How often it has been asked at its key.
  ApprovalRequested request;
  std::optional<ApprovalAnswered> answer;

  bool operator==(const ApprovalState&) const = default;
};

struct AgentState {
  AgentSpawned spawned;
  std::optional<RunResult> result;
  std::int64_t finished_seq = 0;
  std::optional<std::int64_t> started_ms;
  MODRAIL_FIELDS(AgentState, spawned, result, finished_seq, started_ms)
};

// What a run had used when its present turn began, if that is not its first.
struct EarlierTurns {
  std::int64_t count = 0;
  std::int64_t steps = 0;
  std::int64_t duration_ms = 0;
  Usage usage;
  MODRAIL_FIELDS(EarlierTurns, count, steps, duration_ms, usage)
};

// How a run is getting on, beyond what its result shows.
struct RunProgress {
  std::int64_t seq = 0;  // Of its start.
  Phase phase = Phase::kPrompt;
  int detours = 0;  // Steering and compactions since the last reply. It keeps keys apart.
  bool compacts = false;
  bool compacted = false;         // Or tried to, since the last reply.
  std::optional<Error> overflow;  // The cause of the compaction in progress.
  std::string summary;            // Its result.
  bool cancelling = false;
  std::optional<Error> overrun;
  bool preempting = false;
  std::optional<std::int64_t> counted_to_ms;  // Empty while its time does not run.
  int queued_prompts = 0;                     // By mods.
  bool started = false;                       // Its prompt was accepted.
  std::optional<std::string> prompt_key;      // These two are of the PromptQueued that began it.
  std::optional<bool> as_user;
  std::optional<EarlierTurns> earlier_turns;
  std::optional<std::string> shown;  // As in the last StepFinished.
  MODRAIL_FIELDS(RunProgress, queued_prompts, started, seq, phase, detours, compacts, compacted,
                 overflow, summary, cancelling, overrun, preempting, counted_to_ms, prompt_key,
                 as_user, earlier_turns, shown)
};

}  // namespace engine

struct RunState {
  RunStatus status = RunStatus::kRunning;
  std::string prompt;
  std::int64_t steps = 0;
  std::int64_t tool_calls = 0;
  int stop_blocks = 0;
  std::vector<ToolUse> batch;  // The calls of the last reply, until the batch has finished.
  std::string text;            // Of the last reply.
  StopReason stop = StopReason::kEndTurn;
  std::optional<Error> error;       // Why it is ending, or ended, other than by completing.
  std::optional<Error> suspension;  // What it waits for.
  Usage usage;                      // These two include the subagents that have finished.
  double cost_usd = 0;
  bool cost_known = true;  // For every reply.
  std::int64_t duration_ms = 0;
  std::optional<int> exit_code;           // Of a slash command.
  std::optional<std::string> origin;      // The mod whose prompt started it.
  std::optional<std::string> aborted_by;  // The mod that cancelled it.
  engine::RunProgress progress;
  MODRAIL_FIELDS(RunState, status, prompt, steps, tool_calls, stop_blocks, batch, text, stop, error,
                 suspension, usage, cost_usd, cost_known, duration_ms, exit_code, origin,
                 aborted_by, progress)
  static constexpr std::array kJsonNames{JsonName{"progress", "books"}};  // As snapshots have it.

  bool open() const { return status == RunStatus::kRunning || status == RunStatus::kSuspended; }
};

// What the model sees, but for the system prompt and the tools.
struct Conversation {
  std::vector<Message> messages;
  // What precedes a message before this index has changed since it was written, which voids a
  // provider's signature on its thinking.
  std::size_t prefix_changed_at = 0;
  std::string digest;            // Of the configuration and the messages, grown with each.
  std::int64_t tokens = 0;       // The last reply's count, and an estimate of what came after.
  std::int64_t image_bytes = 0;  // Of base64.
  std::set<std::string> tool_use_ids;  // All that are in `messages`.
  std::map<std::string, std::int64_t>
      moved_results;                       // The seq of the latest ones' records, by call.
  std::vector<std::string> omitted_tools;  // Not offered, until the model or the tools change.
  MODRAIL_FIELDS(Conversation, messages, prefix_changed_at, digest, tokens, image_bytes,
                 tool_use_ids, moved_results, omitted_tools)
};

struct SessionState {
  std::int64_t seq = 0;
  SessionSettings settings;
  std::vector<std::string> required_mods;
  std::optional<AgentIdentity> agent;  // If it is a subagent's.
  std::string cwd;
  std::int64_t created_ms = 0;
  std::int64_t openings = 0;
  SessionConfigured configuration;

  Conversation conversation;
  std::vector<std::string> waiting_context;
  std::vector<SteerQueued> steering;  // Not yet delivered, the oldest first.
  std::int64_t inbox_id = 0;          // Of the last entry that has its record.

  std::int64_t runs = 0;
  std::int64_t steps = 0;
  std::int64_t replies = 0;
  std::optional<RunState> run;                       // The latest.
  std::map<std::string, engine::AgentState> agents;  // By key: that run's, since it last compacted.

  ModState mod_state;
  std::map<std::string, std::int64_t> mod_failures;
  Usage usage;
  double cost_usd = 0;
  bool cost_known = true;                        // For every reply.
  std::vector<std::string> variables_read;       // The names that mods have given to env.get.
  std::optional<std::string> queued_compaction;  // Its instructions.
  std::optional<bool> saw_external;              // As in Gauges.
  std::int64_t erased_seq = 0;                   // Of the latest record that has had text erased.
  std::optional<std::int64_t> window_tokens;     // As its model's server has told in this opening.
  std::optional<bool> saw_mask;            // The model was shown the mask in a secret's place.
  std::optional<std::int64_t> opened_ms;   // When it was last opened.
  std::optional<std::int64_t> replied_ms;  // When its conversation last took a reply.
  std::optional<std::int64_t> unattended_prompts;  // Queued by mods since the user last spoke.
  std::optional<std::string> title;
  std::optional<std::int64_t> clears;  // How often its conversation, or its parent's, was cleared.
  std::optional<std::int64_t> cleared_ms;
  std::optional<std::int64_t> prompts;  // And commands, that it has taken since.
  // Of the conversation's last reply, unless that was before a compaction. Without a count it is 0.
  std::optional<Usage> last_usage;
  std::optional<std::vector<RateLimit>> rate_limits;  // As a reply last told.
  std::optional<std::vector<std::string>> briefing;   // Of a compaction that is yet to finish.

  // Of the open station alone: a finished one is never raised again. Snapshots are taken between
  // stations, so these are not among the fields below.
  std::map<std::string, engine::EffectState> effects;
  std::map<std::string, engine::CallState> calls;
  std::map<std::string, engine::ApprovalState> approvals;  // By key.

  MODRAIL_FIELDS(SessionState, seq, settings, required_mods, agent, cwd, created_ms, openings,
                 configuration, conversation, waiting_context, steering, inbox_id, runs, steps,
                 replies, run, agents, mod_state, mod_failures, usage, cost_usd, cost_known,
                 variables_read, queued_compaction, saw_external, erased_seq, window_tokens,
                 saw_mask, opened_ms, replied_ms, unattended_prompts, title, clears, cleared_ms,
                 prompts, last_usage, rate_limits, briefing)

  bool run_open() const { return run && run->open(); }
  // How the call `id` of the open station ended; null if it has not. It points into the state, and
  // the next Evolve may invalidate it.
  const ToolOutcome* OutcomeOf(const std::string& id) const {
    const auto found = calls.find(id);
    return found != calls.end() && found->second.outcome ? &*found->second.outcome : nullptr;
  }
};

// The only way that state changes, live or on load. No clock, no I/O, no failure: a record that
// makes no sense where it stands, such as a run's second end, is passed over.
void Evolve(SessionState& state, const Record& record);

// `state` as text for a store to cache, or nothing while a station is open.
std::optional<std::string> EncodeSnapshot(const SessionState& state);
// Nothing if it cannot be read, or is of a version in which records add up to something else.
std::optional<SessionState> DecodeSnapshot(std::string_view text);

// The oldest prompt of a mod's that waits, or null. It points into the state.
const SteerQueued* QueuedPromptOf(const SessionState& state);

// The ids of the session's own subagents that have not finished.
std::vector<std::string> OpenAgents(const std::string& session_id, const SessionState& state);

// The name in the engine's own state of the work that Host::Follow was given, and whose end the
// model has not been told of. Its value has a TaskNews for each id.
std::string NameOfOpenWork(const std::string& session_id, const SessionState& state);
// That value, which is an object.
Json OpenWork(const std::string& session_id, const SessionState& state);

// Leaves out what `omission` names, and tells the model. What it names in vain is passed over.
void Omit(Conversation& conversation, const Omission& omission);
// The tools that a request with `conversation` offers.
std::vector<ToolDefinition> OfferedTools(const SessionConfigured& configured,
                                         const Conversation& conversation);

// Roughly how many tokens `message` takes.
std::int64_t EstimateTokens(const Message& message);
// The size in base64 of each image of `messages`, the oldest first.
std::vector<std::int64_t> ImageSizes(std::span<const Message> messages);

// What the model is told of the call `id`, given how it ended.
ToolReply ReplyFor(const std::string& id, const ToolOutcome& outcome);

}  // namespace modrail
