#pragma once

// The facts that a log holds. Each `kType` and field name is permanent. A `key` names an effect's
// place in the run, so that it is found again on resume; a `digest` is of what was asked for.
//
// All are plain values, which own their contents and belong to no thread. Any thread may call the
// functions.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "modrail/events/classic.hpp"
#include "modrail/events/host_events.hpp"
#include "modrail/events/message.hpp"
#include "modrail/events/prompt_events.hpp"

namespace modrail {

// What one run may use, its subagents' cost included. Each is counted from the log, across legs.
struct Limits {
  std::optional<std::int64_t> turns;
  std::optional<double> cost_usd;
  std::optional<std::int64_t> time_ms;  // While it is being worked on, not suspended or dead.
  std::optional<bool> suspend;          // At a limit, instead of failing.
  MODRAIL_FIELDS(Limits, turns, cost_usd, time_ms, suspend)
};

// What a session runs with. A later opening reuses what it does not set.
struct SessionSettings {
  std::string model;  // "PROVIDER/NAME".
  std::string root;   // The directory where the session began.
  std::optional<std::string> system_prompt;
  std::optional<std::string> effort;
  std::optional<std::int64_t> max_output_tokens;
  Limits limits;
  std::optional<std::int64_t> approval_timeout_ms;  // An ask that waits longer is denied.
  Json embedder;                                    // The embedder's own; the engine only keeps it.
  std::optional<std::string> principal;  // Whose it is. Each principal has its own stores.
  // Another agent does the work, and only puts events to the mods (Session::Raise). No model is
  // needed, and the classic events of opening and closing are left to it. It is not inherited.
  std::optional<bool> external;
  // The engine's: the "PROVIDER/NAME" that names such as "haiku" stood for at the opening.
  std::optional<std::map<std::string, std::string>> model_aliases;
  // Where a person attends this opening, such as "terminal". It is not inherited either.
  std::optional<std::string> surface;
  MODRAIL_FIELDS(SessionSettings, model, root, system_prompt, effort, max_output_tokens, limits,
                 approval_timeout_ms, embedder, principal, external, model_aliases, surface)
};

// A subagent's place among its sessions.
struct AgentIdentity {
  std::string type;
  std::string parent_id;
  std::string root_id;     // The session at the top, which is the one to resume.
  std::string spawned_by;  // The mod.
  MODRAIL_FIELDS(AgentIdentity, type, parent_id, root_id, spawned_by)
};

using ModState = std::map<std::string, std::map<std::string, StateValue>>;  // By mod and name.

// The first record of a subagent's session: what it takes over from its parent. It comes again
// before each later run.
struct SessionDescended {
  static constexpr std::string_view kType = "session.descended";
  AgentIdentity agent;
  std::string cwd;
  ModState state;
  std::optional<bool> saw_external;
  std::optional<std::int64_t> clears;
  MODRAIL_FIELDS(SessionDescended, agent, cwd, state, saw_external, clears)
};

struct SessionOpened {
  static constexpr std::string_view kType = "session.opened";
  SessionSettings settings;
  std::vector<std::string> mods;  // Outermost first.
  std::vector<std::string> required_mods;
  std::string session_id;  // The parent's in a fork's inherited records; empty in a transcript's.
  std::optional<int> edition;  // Of the built-in mods; 1 if it is missing.
  // For a subagent that shares mods with the session at the top: the number of the opening of that
  // session within which this one lies.
  std::optional<std::int64_t> root_opening;
  std::optional<std::int64_t> random_seed;                 // See SessionInfo.
  std::optional<std::map<std::string, Json>> mod_options;  // By mod; see Mod::recorded_options.
  MODRAIL_FIELDS(SessionOpened, settings, mods, required_mods, session_id, edition, root_opening,
                 random_seed, mod_options)
};

// The system prompt and the tools, from here on.
struct SessionConfigured {
  static constexpr std::string_view kType = "session.configured";
  std::string system;
  std::vector<ToolDefinition> tools;
  std::string digest;  // Of the settings and mods that `system` was composed from.
  // What `prompt.assemble` gave, if any mod shapes it further.
  std::optional<PromptParts> parts;
  std::optional<std::vector<PartSize>> instructions;  // The files in `system`, if it has any.
  MODRAIL_FIELDS(SessionConfigured, system, tools, digest, parts, instructions)
};

// The stations of an opening have finished. `context` goes to the model with its next message.
struct SessionStarted {
  static constexpr std::string_view kType = "session.started";
  std::vector<std::string> context;
  MODRAIL_FIELDS(SessionStarted, context)
};

// How much one mod's handlers ran.
struct ModMeter {
  std::int64_t calls = 0;
  std::int64_t time_us = 0;  // With their host calls, and without `next`.
  MODRAIL_FIELDS(ModMeter, calls, time_us)
};

struct SessionClosed {
  static constexpr std::string_view kType = "session.closed";
  std::string reason;
  std::map<std::string, ModMeter> meters;  // By mod, since the opening.
  MODRAIL_FIELDS(SessionClosed, reason, meters)
};

struct RunStarted {
  static constexpr std::string_view kType = "run.started";
  std::string prompt;
  std::optional<bool> compacts;  // It only compacts, with `prompt` as the instructions.
  std::optional<bool> masked;    // The mask stands for a secret in it.
  // The mod, if the prompt is the oldest that a mod has queued, which then waits no longer.
  std::optional<std::string> origin;
  MODRAIL_FIELDS(RunStarted, prompt, compacts, masked, origin)
};

struct PromptAccepted {
  static constexpr std::string_view kType = "prompt.accepted";
  std::optional<std::string> text;  // Only if a mod changed it.
  std::vector<std::string> context;
  MODRAIL_FIELDS(PromptAccepted, text, context)
};

struct ModelRequested {
  static constexpr std::string_view kType = "model.requested";
  static constexpr std::array kJsonNames{JsonName{"requested_by", "requestedBy"}};
  std::string key;
  std::string digest;
  std::string model;
  std::optional<std::string> effort;
  // The rest is for a question that is no part of the conversation: a mod's, with its `prompt`, or
  // the engine's for a summary of so many messages, which are not stored again.
  std::optional<std::string> requested_by;
  std::optional<std::string> system;
  std::optional<std::string> prompt;
  std::optional<std::int64_t> summarises;
  std::optional<std::int64_t> max_tokens;
  std::vector<Omission> omissions;  // They last if the step takes this request's reply.
  std::optional<SearchScope> web_search;
  std::optional<std::int64_t> forks;  // A mod's `prompt` follows so many of the messages.
  // What the model first answered to that, if it made calls. It is told that they are refused.
  std::optional<std::vector<Block>> first_answer;
  MODRAIL_FIELDS(ModelRequested, key, digest, model, effort, requested_by, system, prompt,
                 summarises, max_tokens, omissions, web_search, forks, first_answer)
};

struct ModelReplied {
  static constexpr std::string_view kType = "model.replied";
  std::string key;
  Reply reply;
  std::optional<double> cost_usd;  // If the reply has a usage and its model a price.
  std::optional<bool> withdraws;   // What the model refused to answer leaves the conversation.
  MODRAIL_FIELDS(ModelReplied, key, reply, cost_usd, withdraws)
};

struct ModelFailed {
  static constexpr std::string_view kType = "model.failed";
  std::string key;
  ModelError error;
  std::optional<double> cost_usd;  // If the error has a usage and its model a price.
  MODRAIL_FIELDS(ModelFailed, key, error, cost_usd)
};

// The conversation took the reply of the request `from`, or else `reply`, which a mod gave.
struct StepFinished {
  static constexpr std::string_view kType = "step.finished";
  std::optional<std::string> from;
  std::optional<Reply> reply;
  std::optional<std::string> shown;  // What the user was given in the place of its text.
  MODRAIL_FIELDS(StepFinished, from, reply, shown)
};

// A mod made an extension call. The model's calls are in its reply.
struct CallRequested {
  static constexpr std::string_view kType = "call.requested";
  static constexpr std::array kJsonNames{JsonName{"requested_by", "requestedBy"}};
  std::string tool_use_id;
  std::string key;
  std::string digest;
  std::string tool;
  Json input;
  std::string requested_by;
  MODRAIL_FIELDS(CallRequested, tool_use_id, key, digest, tool, input, requested_by)
};

struct ToolStarted {
  static constexpr std::string_view kType = "tool.started";
  static constexpr std::array kJsonNames{JsonName{"requested_by", "requestedBy"}};
  std::string tool_use_id;
  std::string key;
  std::string digest;
  std::string tool;
  std::optional<Json> input;  // Only if it is not what was asked for.
  bool safe = false;          // To repeat.
  std::optional<std::string> requested_by;
  std::optional<bool> reattached;  // It waits for what an earlier start began.
  std::optional<bool> retraced;    // A replay runs it too; see Tool::only_asks_host.
  MODRAIL_FIELDS(ToolStarted, tool_use_id, key, digest, tool, input, safe, requested_by, reattached,
                 retraced)
};

struct ToolFinished {
  static constexpr std::string_view kType = "tool.finished";
  static constexpr std::array kJsonNames{JsonName{"requested_by", "requestedBy"}};
  std::string tool_use_id;
  std::string key;
  ToolResult result;
  std::int64_t duration_ms = 0;
  std::optional<std::string> requested_by;
  std::optional<bool> masked;  // The mask stands for a secret in it.
  MODRAIL_FIELDS(ToolFinished, tool_use_id, key, result, duration_ms, requested_by, masked)
};

// A call ended with the result of the tool run `from`, or else with `result`.
struct CallAnswered {
  static constexpr std::string_view kType = "call.answered";
  static constexpr std::array kJsonNames{JsonName{"requested_by", "requestedBy"}};
  std::string tool_use_id;
  std::optional<std::string> from;
  std::optional<ToolResult> result;
  std::vector<std::string> context;
  std::optional<std::string> halt;
  std::optional<std::string> requested_by;
  // Its transcript does not tell whether the tool failed or the call was refused.
  std::optional<bool> may_be_refused;
  MODRAIL_FIELDS(CallAnswered, tool_use_id, from, result, context, halt, requested_by,
                 may_be_refused)
};

// A call ended refused. Each call has exactly one of this and CallAnswered.
struct CallDenied {
  static constexpr std::string_view kType = "call.denied";
  static constexpr std::array kJsonNames{JsonName{"requested_by", "requestedBy"}};
  std::string tool_use_id;
  std::string tool;
  std::string reason;
  DenialSource source = DenialSource::kToolCall;
  std::string by;
  std::vector<std::string> context;
  std::optional<std::string> halt;
  std::optional<std::string> requested_by;
  MODRAIL_FIELDS(CallDenied, tool_use_id, tool, reason, source, by, context, halt, requested_by)
};

struct BatchFinished {
  static constexpr std::string_view kType = "batch.finished";
  std::vector<std::string> context;
  std::optional<std::string> halt;
  MODRAIL_FIELDS(BatchFinished, context, halt)
};

// The model wanted to stop, and is told `context` instead.
struct StopBlocked {
  static constexpr std::string_view kType = "stop.blocked";
  std::vector<std::string> context;
  MODRAIL_FIELDS(StopBlocked, context)
};

struct RunEnded {
  static constexpr std::string_view kType = "run.ended";
  RunStatus status = RunStatus::kCompleted;
  std::optional<Error> error;  // Unless it completed.
  // The subagent in the background that reached the limit on cost, if the run fails for that alone.
  std::optional<std::string> agent_id;
  MODRAIL_FIELDS(RunEnded, status, error, agent_id)
};

// The run waits, and no process works on it. `reason` says for what.
struct RunSuspended {
  static constexpr std::string_view kType = "run.suspended";
  Error reason;
  std::optional<bool> repeats_step;  // The step's failed requests are forgotten, and made anew.
  MODRAIL_FIELDS(RunSuspended, reason, repeats_step)
};

// A run that was suspended or interrupted is taken up.
struct RunResumed {
  static constexpr std::string_view kType = "run.resumed";
  MODRAIL_NO_FIELDS(RunResumed)
};

// A process is still at work on a run that has a limit on time.
struct RunTicked {
  static constexpr std::string_view kType = "run.ticked";
  MODRAIL_NO_FIELDS(RunTicked)
};

// A call needs approval for this input. It takes the place of an earlier request at `key`.
struct ApprovalRequested {
  static constexpr std::string_view kType = "approval.requested";
  static constexpr std::array kJsonNames{JsonName{"requested_by", "requestedBy"}};
  std::string key;
  std::string digest;
  std::string tool_use_id;
  std::string tool;
  Json input;
  std::string reason;
  std::string asked_by;
  bool deferred = false;  // No handler may answer it.
  std::optional<std::int64_t> deadline_ms;
  std::optional<std::string> requested_by;
  MODRAIL_FIELDS(ApprovalRequested, key, digest, tool_use_id, tool, input, reason, asked_by,
                 deferred, deadline_ms, requested_by)
};

// Here and below, `inbox_id` names the entry of the inbox that the record stands for.
struct ApprovalAnswered {
  static constexpr std::string_view kType = "approval.answered";
  std::int64_t request = 0;  // The seq of its ApprovalRequested.
  std::string tool_use_id;
  std::string session_id;  // It does not hold in a fork.
  bool allow = false;
  std::string by;  // A mod; "user" through the inbox; "engine" for a deadline.
  std::optional<std::string> reason;
  std::optional<Json> updated_input;
  std::optional<std::string> halt;
  std::optional<std::int64_t> inbox_id;
  std::optional<std::string> principal;  // Which user, if a server knew them.
  std::vector<std::string> secrets;      // Of `updated_input`, as in EffectFinished.
  MODRAIL_FIELDS(ApprovalAnswered, request, tool_use_id, session_id, allow, by, reason,
                 updated_input, halt, inbox_id, principal, secrets)
};

struct CancelRequested {
  static constexpr std::string_view kType = "cancel.requested";
  std::optional<std::int64_t> inbox_id;
  std::optional<Error> overrun;   // The limit that is the cause, if one is. The run then fails.
  std::optional<std::string> by;  // The mod, if one aborted the turn.
  MODRAIL_FIELDS(CancelRequested, inbox_id, overrun, by)
};

struct PreemptRequested {
  static constexpr std::string_view kType = "preempt.requested";
  std::int64_t inbox_id = 0;
  MODRAIL_FIELDS(PreemptRequested, inbox_id)
};

struct SteerQueued {
  static constexpr std::string_view kType = "steer.queued";
  std::int64_t inbox_id = 0;
  std::string text;
  std::optional<std::string> origin;  // In the state alone: the mod of a PromptQueued.
  std::optional<std::string> sender;  // The mod or the agent, if it came by `session.send`.
  std::optional<std::string> key;     // These three are in the state alone, as `origin` is.
  std::optional<bool> own_turn;
  std::optional<bool> as_user;
  MODRAIL_FIELDS(SteerQueued, inbox_id, text, origin, sender, key, own_turn, as_user)
};

// The oldest queued text joined the conversation, unless a guard of prompts dropped it.
struct SteerDelivered {
  static constexpr std::string_view kType = "steer.delivered";
  std::optional<std::string> text;  // Only if a mod changed it.
  std::vector<std::string> context;
  std::optional<std::string> drop;
  // It is not the oldest: so many before it wait for turns of their own.
  std::optional<std::int64_t> passes;
  MODRAIL_FIELDS(SteerDelivered, text, context, drop, passes)

  // Its text's place in `queue`, which has the oldest first, or else the end.
  auto PlaceIn(auto& queue) const {
    const auto size = std::ssize(queue);
    const auto place = passes.value_or(0);
    return queue.begin() + (place >= 0 && place < size ? place : size);
  }
};

// An entry that came too late, or that this version does not know.
struct InboxIgnored {
  static constexpr std::string_view kType = "inbox.ignored";
  std::int64_t inbox_id = 0;
  std::string kind;
  MODRAIL_FIELDS(InboxIgnored, inbox_id, kind)
};

// A subagent works on `prompt` in the session `agent_id`.
struct AgentSpawned {
  static constexpr std::string_view kType = "agent.spawned";
  std::string key;
  std::string agent_id;
  std::string parent_id;  // In a fork it is another session's, and so is the subagent.
  std::string type;
  std::string description;
  std::string prompt;
  std::string model;
  std::optional<std::string> effort;
  std::optional<std::string> system_prompt;
  std::optional<std::vector<std::string>> tools;  // These four are as its definition had them.
  std::vector<std::string> disallowed_tools;
  std::optional<std::int64_t> max_turns;
  bool guards = false;
  std::optional<std::string> tool_use_id;
  std::optional<bool> background;  // It works beside its parent's run.
  // For one in the background: the mod that has started it. Without one, the parent's model has,
  // and is told of its end.
  std::optional<std::string> spawned_by;
  std::optional<std::string> name;
  std::optional<std::string> cwd;
  // For one that had ended, and goes on in its session: the number of the run that this begins.
  std::optional<std::int64_t> run;
  MODRAIL_FIELDS(AgentSpawned, key, agent_id, parent_id, type, description, prompt, model, effort,
                 system_prompt, tools, disallowed_tools, max_turns, guards, tool_use_id, background,
                 spawned_by, name, cwd, run)
};

// How a run ended, or why it waits. Its usage, cost and failures include its subagents'.
struct RunResult {
  static constexpr std::array kJsonNames{JsonName{"cost_usd", "total_cost_usd"}};
  std::string session_id;
  RunStatus status = RunStatus::kCompleted;
  std::string result;  // The last reply's text.
  std::int64_t num_turns = 0;
  std::int64_t num_tool_calls = 0;
  std::int64_t duration_ms = 0;  // While it was being worked on.
  Usage usage;
  std::optional<double> cost_usd;                    // If that of every reply is known.
  std::optional<Error> error;                        // Unless it completed.
  std::map<std::string, std::int64_t> mod_failures;  // By mod, over the whole session.
  std::optional<int> exit_code;                      // Of a slash command that gave one.
  std::optional<bool> saw_external;                  // As in Gauges.
  std::optional<std::string> model;                  // A subagent's, in what Host::RunAgent gives.
  MODRAIL_FIELDS(RunResult, session_id, status, result, num_turns, num_tool_calls, duration_ms,
                 usage, cost_usd, error, mod_failures, exit_code, saw_external, model)
};

struct AgentFinished {
  static constexpr std::string_view kType = "agent.finished";
  std::string key;
  RunResult result;
  std::optional<bool> orphaned;  // Nobody waited for it any more.
  MODRAIL_FIELDS(AgentFinished, key, result, orphaned)
};

struct CompactionStarted {
  static constexpr std::string_view kType = "compaction.started";
  std::optional<Error> overflow;  // What the model answered, if that is the cause.
  MODRAIL_FIELDS(CompactionStarted, overflow)
};

// `count` messages of the conversation from the index `first` on, or else a new `message`.
struct ContextPart {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::optional<Message> message;
  MODRAIL_FIELDS(ContextPart, first, count, message)
};

// The keys of a mod's state that begin with `name`.
struct StatePrefix {
  std::string mod;
  std::string name;
  MODRAIL_FIELDS(StatePrefix, mod, name)
};

// From here on the conversation is `parts`. Without any, it was cleared.
struct ContextCompacted {
  static constexpr std::string_view kType = "context.compacted";
  std::vector<ContextPart> parts;
  std::optional<std::string> key;    // If it happened between turns, and not at a run's station.
  std::vector<StatePrefix> forgets;  // What goes with a conversation that is cleared.
  // What SessionStart gave, if that and PostCompact were raised within session.compact.
  std::optional<std::vector<std::string>> briefing;
  MODRAIL_FIELDS(ContextCompacted, parts, key, forgets, briefing)
};

struct CompactionFinished {
  static constexpr std::string_view kType = "compaction.finished";
  std::optional<std::string> skipped;  // Why nothing was compacted.
  std::vector<std::string> context;
  std::optional<std::string> key;  // As in ContextCompacted.
  MODRAIL_FIELDS(CompactionFinished, skipped, context, key)
};

// The model reads `replacement` in the place of a result's `text`.
struct ResultMoved {
  static constexpr std::string_view kType = "result.moved";
  std::string tool_use_id;
  std::string replacement;
  std::string text;
  MODRAIL_FIELDS(ResultMoved, tool_use_id, replacement, text)
};

// The oldest `count` images of the conversation gave way to a marker each.
struct ImagesDropped {
  static constexpr std::string_view kType = "images.dropped";
  std::int64_t count = 0;
  MODRAIL_FIELDS(ImagesDropped, count)
};

// The records that follow were made from these lines of another program's transcript.
struct TranscriptImported {
  static constexpr std::string_view kType = "transcript.imported";
  std::string file;
  std::vector<std::string> lines;      // A digest of each, so that none is imported twice.
  std::optional<std::string> program;  // "codex" or "gemini"; Claude Code if it is missing.
  MODRAIL_FIELDS(TranscriptImported, file, lines, program)
};

// A record of a mod's own. The engine keeps it and reads nothing into it. Those of the mod "engine"
// give the session a "title", or another "model" or "effort".
struct ModRecorded {
  static constexpr std::string_view kType = "mod.recorded";
  std::string key;
  std::string mod;
  std::string name;
  std::int64_t version = 1;
  Json data;
  MODRAIL_FIELDS(ModRecorded, key, mod, name, version, data)

  static ModRecorded OfTitle(std::string key, const std::string& title);
  // The title that it gives the session, if it is such a one.
  std::optional<std::string> title() const;
};

// A handler rewrote an event or answered it. `before` and `after` hold the fields that differ.
struct HandlerActed {
  static constexpr std::string_view kType = "handler.acted";
  std::string key;
  std::string event;
  std::string mod;
  std::string action;  // "rewrote" or "answered".
  Json before;
  Json after;
  std::int64_t own_time_ms = 0;
  std::optional<std::string> tool_use_id;
  MODRAIL_FIELDS(HandlerActed, key, event, mod, action, before, after, own_time_ms, tool_use_id)
};

struct HandlerFailed {
  static constexpr std::string_view kType = "handler.failed";
  std::string key;
  std::string event;
  std::string mod;
  std::string message;
  bool timed_out = false;
  std::string sequel;  // The name of outcome().
  Json after;          // The answer of its catch.
  std::int64_t own_time_ms = 0;
  std::optional<std::string> tool_use_id;
  MODRAIL_FIELDS(HandlerFailed, key, event, mod, message, timed_out, sequel, after, own_time_ms,
                 tool_use_id)

  FailureOutcome outcome() const;
};

// An effect other than a tool or a model request. One that is safe to repeat has no such record.
struct EffectStarted {
  static constexpr std::string_view kType = "effect.started";
  std::string key;
  std::string digest;
  std::string kind;
  std::string mod;
  MODRAIL_FIELDS(EffectStarted, key, digest, kind, mod)
};

struct EffectFinished {
  static constexpr std::string_view kType = "effect.finished";
  std::string key;
  std::string digest;
  std::string kind;
  std::string mod;
  Json value;
  std::optional<Error> error;
  std::vector<std::string> secrets;  // Which each mask in `value` stands for; see NameSecretsIn.
  MODRAIL_FIELDS(EffectFinished, key, digest, kind, mod, value, error, secrets)
};

// On resume, changed mods asked for the unsafe effect that had started here with another digest,
// from another place, or (with no `digest`) not at all.
struct EffectMismatched {
  static constexpr std::string_view kType = "effect.mismatched";
  std::string key;
  std::string recorded_digest;
  std::string digest;
  MODRAIL_FIELDS(EffectMismatched, key, recorded_digest, digest)
};

struct StateWritten {
  static constexpr std::string_view kType = "state.written";
  std::string key;
  std::string digest;
  std::string mod;
  std::string name;
  Json value;
  std::vector<std::string> secrets;  // As in EffectFinished.
  MODRAIL_FIELDS(StateWritten, key, digest, mod, name, value, secrets)
};

struct DirectoryChanged {
  static constexpr std::string_view kType = "directory.changed";
  std::string key;
  std::string cwd;
  MODRAIL_FIELDS(DirectoryChanged, key, cwd)
};

// A message for the user, not the model.
struct NoticeLogged {
  static constexpr std::string_view kType = "notice.logged";
  static constexpr std::string_view kStatusMark = "status: ";  // Begins the text of a ui.status.
  std::string key;
  std::string mod;
  Severity severity = Severity::kInfo;
  std::string text;
  MODRAIL_FIELDS(NoticeLogged, key, mod, severity, text)
};

// The run's prompt named a mod's command, and this is all that comes of it.
struct CommandAnswered {
  static constexpr std::string_view kType = "command.answered";
  std::string command;
  std::string text;
  std::vector<std::string> context;  // Goes to the model with its next message.
  std::optional<int> exit_code;
  MODRAIL_FIELDS(CommandAnswered, command, text, context, exit_code)
};

// A mod's prompt waits as steering text does.
struct PromptQueued {
  static constexpr std::string_view kType = "prompt.queued";
  // In the place of a mod, for the news that a subagent or other work in the background has ended.
  static constexpr std::string_view kFromTask = "task-notification";
  std::string key;
  std::string mod;
  std::string text;
  std::optional<bool> is_note;   // It is no prompt: it waits as context does, and starts nothing.
  std::optional<bool> own_turn;  // These two are as in PromptQueue.
  std::optional<bool> as_user;
  MODRAIL_FIELDS(PromptQueued, key, mod, text, is_note, own_turn, as_user)
};

struct CompactionQueued {
  static constexpr std::string_view kType = "compaction.queued";
  std::string key;
  std::string mod;
  std::string instructions;
  MODRAIL_FIELDS(CompactionQueued, key, mod, instructions)
};

// A write to a mod's store, tried in the transaction that stores this record. The store keeps the
// outcome under `token`.
struct StoreWritten {
  static constexpr std::string_view kType = "store.written";
  std::string key;
  std::string token;
  std::string principal;
  std::string mod;
  std::string name;
  Json value;
  bool removes = false;
  std::optional<std::int64_t> if_version;
  MODRAIL_FIELDS(StoreWritten, key, token, principal, mod, name, value, removes, if_version)
};

// `key` is that of the station in which the timer's function runs.
struct TimerFired {
  static constexpr std::string_view kType = "timer.fired";
  std::string key;
  std::string mod;
  MODRAIL_FIELDS(TimerFired, key, mod)
};

// An event came from outside the loop, as from another agent's hook.
struct EventRaised {
  static constexpr std::string_view kType = "event.raised";
  std::string key;
  std::string event;
  Json fields;
  std::string cwd;
  std::optional<std::string> tool_use_id;
  MODRAIL_FIELDS(EventRaised, key, event, fields, cwd, tool_use_id)
};

struct EventAnswered {
  static constexpr std::string_view kType = "event.answered";
  std::string key;
  std::string event;
  Json answer;
  Verdict verdict = Verdict::kAllow;
  // The mod. With kAllow, a call's is set if one allowed it outright.
  std::optional<std::string> by;
  std::optional<std::string> reason;
  std::optional<Json> input;  // A call's, if it was rewritten.
  std::optional<std::string> tool_use_id;
  MODRAIL_FIELDS(EventAnswered, key, event, answer, verdict, by, reason, input, tool_use_id)
};

// A type that this version does not know. It is kept, and changes no state.
struct UnknownRecord {
  std::string type;
  int version = 1;
  Json payload;
  bool operator==(const UnknownRecord&) const = default;
};

// Later versions add alternatives: give a visitor a default case.
using RecordBody =
    std::variant<UnknownRecord, SessionOpened, SessionConfigured, SessionStarted, SessionClosed,
                 RunStarted, PromptAccepted, ModelRequested, ModelReplied, ModelFailed,
                 StepFinished, CallRequested, ToolStarted, ToolFinished, CallAnswered, CallDenied,
                 BatchFinished, StopBlocked, RunEnded, HandlerActed, HandlerFailed, EffectStarted,
                 EffectFinished, EffectMismatched, StateWritten, DirectoryChanged, NoticeLogged,
                 SessionDescended, RunSuspended, RunResumed, RunTicked, ApprovalRequested,
                 ApprovalAnswered, CancelRequested, PreemptRequested, SteerQueued, SteerDelivered,
                 InboxIgnored, AgentSpawned, AgentFinished, CompactionStarted, ContextCompacted,
                 CompactionFinished, ResultMoved, ImagesDropped, ModRecorded, TranscriptImported,
                 CommandAnswered, PromptQueued, CompactionQueued, StoreWritten, TimerFired,
                 EventRaised, EventAnswered>;

struct Record {
  std::int64_t seq = 0;  // From 1, without gaps.
  std::int64_t time_ms = 0;
  RecordBody body;
  // When text was erased from it, if any was. It is stored among the payload's fields.
  std::optional<std::int64_t> erased_ms;
  // Its place among the records of one opening of a session and of its subagents, if those share
  // mods: from 1 at the first subagent, without gaps. It is stored among the payload's fields too.
  std::optional<std::int64_t> family_seq;
  bool operator==(const Record&) const = default;

  // The body if it is a T, else null. This and `type` may refer into the record, and must not
  // outlive it.
  template <class T>
  const T* As() const {
    return std::get_if<T>(&body);
  }
  std::string_view type() const;
};

// `{seq, time, type, version, payload}`, with the time in RFC 3339.
Json RecordToJson(const Record& record);
std::string FormatTime(std::int64_t time_ms);

// What a record means for the task, if any, that its session's run belongs to. See TaskQueue.
struct RunMark {
  RunStatus status = RunStatus::kRunning;
  std::string starts_task;              // This one must still be queued, or the append is refused.
  std::optional<std::int64_t> wake_ms;  // When a run that is suspended is to be taken up anyway.
  // If set, an earlier wake is forgotten, unless the inbox has an entry after this one.
  std::optional<std::int64_t> inbox_id;
  bool operator==(const RunMark&) const = default;
};

// A record as a store holds it.
struct StoredRecord {
  std::int64_t seq = 0;
  std::int64_t time_ms = 0;
  std::string type;
  int version = 1;
  std::string payload;  // JSON text.
  // These are carried out with the append, and are not read back.
  std::optional<StoreWritten> write;
  std::optional<std::string> principal;  // Whose the session is from now on.
  std::optional<RunMark> mark;
  bool operator==(const StoredRecord&) const = default;
};

// Gives the stored form, after making `record` exactly what decoding that form will give: valid
// UTF-8, finite numbers, bounded depth, and a mask in the place of each of `secrets`. If it fails,
// `record` is as it was.
Result<StoredRecord> EncodeRecord(Record& record, std::span<const std::string> secrets = {});

// Fails with kLogTooNew for a later version of a known type, and otherwise with kLogDamaged.
Result<Record> DecodeRecord(const StoredRecord& stored);

}  // namespace modrail
