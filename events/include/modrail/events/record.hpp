#pragma once

// The facts that a log holds. Each `kType` and field name is permanent. A `key` names an effect's
// place in the run, so that it is found again on resume; a `digest` is of what was asked for.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "modrail/events/classic.hpp"
#include "modrail/events/host_events.hpp"
#include "modrail/events/message.hpp"

namespace modrail {

// What a session runs with. A later opening reuses what it does not set.
struct SessionSettings {
  std::string model;  // "PROVIDER/NAME".
  std::string root;   // The directory where the session began.
  std::optional<std::string> system_prompt;
  std::optional<std::string> effort;
  std::optional<std::int64_t> max_output_tokens;
  Json embedder;  // The embedder's own; the engine only keeps it.
  MODRAIL_FIELDS(SessionSettings, model, root, system_prompt, effort, max_output_tokens, embedder)
};

struct SessionOpened {
  static constexpr std::string_view kType = "session.opened";
  SessionSettings settings;
  std::vector<std::string> mods;  // Outermost first.
  MODRAIL_FIELDS(SessionOpened, settings, mods)
};

// The system prompt and the tools, from here on.
struct SessionConfigured {
  static constexpr std::string_view kType = "session.configured";
  std::string system;
  std::vector<ToolDefinition> tools;
  std::string digest;  // Of the settings and mods that `system` was composed from.
  MODRAIL_FIELDS(SessionConfigured, system, tools, digest)
};

// The stations of an opening have finished. `context` goes to the model with its next message.
struct SessionStarted {
  static constexpr std::string_view kType = "session.started";
  std::vector<std::string> context;
  MODRAIL_FIELDS(SessionStarted, context)
};

struct SessionClosed {
  static constexpr std::string_view kType = "session.closed";
  std::string reason;
  MODRAIL_FIELDS(SessionClosed, reason)
};

struct RunStarted {
  static constexpr std::string_view kType = "run.started";
  std::string prompt;
  MODRAIL_FIELDS(RunStarted, prompt)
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
  // These three are for a mod's own question, which is no part of the conversation.
  std::optional<std::string> requested_by;
  std::optional<std::string> system;
  std::optional<std::string> prompt;
  MODRAIL_FIELDS(ModelRequested, key, digest, model, effort, requested_by, system, prompt)
};

struct ModelReplied {
  static constexpr std::string_view kType = "model.replied";
  std::string key;
  Reply reply;
  MODRAIL_FIELDS(ModelReplied, key, reply)
};

struct ModelFailed {
  static constexpr std::string_view kType = "model.failed";
  std::string key;
  ModelError error;
  MODRAIL_FIELDS(ModelFailed, key, error)
};

// The conversation took the reply of the request `from`, or else `reply`, which a mod gave.
struct StepFinished {
  static constexpr std::string_view kType = "step.finished";
  std::optional<std::string> from;
  std::optional<Reply> reply;
  MODRAIL_FIELDS(StepFinished, from, reply)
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
  MODRAIL_FIELDS(ToolStarted, tool_use_id, key, digest, tool, input, safe, requested_by)
};

struct ToolFinished {
  static constexpr std::string_view kType = "tool.finished";
  static constexpr std::array kJsonNames{JsonName{"requested_by", "requestedBy"}};
  std::string tool_use_id;
  std::string key;
  ToolResult result;
  std::int64_t duration_ms = 0;
  std::optional<std::string> requested_by;
  MODRAIL_FIELDS(ToolFinished, tool_use_id, key, result, duration_ms, requested_by)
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
  MODRAIL_FIELDS(CallAnswered, tool_use_id, from, result, context, halt, requested_by)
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

enum class RunStatus { kRunning, kSuspended, kCompleted, kFailed, kCancelled, kBlocked };
BOOST_DESCRIBE_ENUM(RunStatus, kRunning, kSuspended, kCompleted, kFailed, kCancelled, kBlocked)

struct RunEnded {
  static constexpr std::string_view kType = "run.ended";
  RunStatus status = RunStatus::kCompleted;
  std::optional<Error> error;  // Unless it completed.
  MODRAIL_FIELDS(RunEnded, status, error)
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
  std::string sequel;  // "refused", "went_on", "caught" or "kept".
  Json after;          // The answer of its catch.
  std::int64_t own_time_ms = 0;
  std::optional<std::string> tool_use_id;
  MODRAIL_FIELDS(HandlerFailed, key, event, mod, message, timed_out, sequel, after, own_time_ms,
                 tool_use_id)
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
  MODRAIL_FIELDS(EffectFinished, key, digest, kind, mod, value, error)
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
  MODRAIL_FIELDS(StateWritten, key, digest, mod, name, value)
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
  std::string key;
  std::string mod;
  Severity severity = Severity::kInfo;
  std::string text;
  MODRAIL_FIELDS(NoticeLogged, key, mod, severity, text)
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
                 EffectFinished, EffectMismatched, StateWritten, DirectoryChanged, NoticeLogged>;

struct Record {
  std::int64_t seq = 0;  // From 1, without gaps.
  std::int64_t time_ms = 0;
  RecordBody body;
  bool operator==(const Record&) const = default;

  // The body if it is a T, else null.
  template <class T>
  const T* As() const {
    return std::get_if<T>(&body);
  }
  std::string_view type() const;
};

// `{seq, time, type, version, payload}`, with the time in RFC 3339.
Json RecordToJson(const Record& record);
std::string FormatTime(std::int64_t time_ms);

// A record as a store holds it.
struct StoredRecord {
  std::int64_t seq = 0;
  std::int64_t time_ms = 0;
  std::string type;
  int version = 1;
  std::string payload;  // JSON text.
  bool operator==(const StoredRecord&) const = default;
};

// Gives the stored form, after making `record` exactly what decoding that form will give: valid
// UTF-8, finite numbers, bounded depth, and a mask in the place of each of `secrets`.
Result<StoredRecord> EncodeRecord(Record& record, std::span<const std::string> secrets = {});

// Fails with kLogTooNew for a later version of a known type, and otherwise with kLogDamaged.
Result<Record> DecodeRecord(const StoredRecord& stored);

}  // namespace modrail
