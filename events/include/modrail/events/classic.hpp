#pragma once

// The events that Claude Code's hooks know. In every answer, `context` is text for the model and
// `halt` ends the run as blocked, for the reason given. An event's `added` is an object in which a
// mod hands members of its own to the scripts and the hooks beneath it.
//
// All are plain values, which own their contents and belong to no thread.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/mp11/list.hpp>

#include "modrail/events/message.hpp"

namespace modrail {

// The answer of an event that is only observed.
struct Observed {
  MODRAIL_NO_FIELDS(Observed)
};

// The answer of an event that cannot be blocked, but takes context.
struct Briefing {
  std::vector<std::string> context;
  std::optional<std::string> session_title;  // A new one. Only SessionStart heeds it.
  MODRAIL_FIELDS(Briefing, context, session_title)
};

// The answer of an event that can be objected to. Each event says what `block` does.
struct Feedback {
  std::optional<std::string> block;
  std::vector<std::string> context;
  std::optional<std::string> halt;
  std::optional<std::string> session_title;  // A new one. Only UserPromptSubmit heeds it.
  MODRAIL_FIELDS(Feedback, block, context, halt, session_title)
};

// The answer of an event that can only be objected to. Each event says what `block` does.
struct Blockable {
  std::optional<std::string> block;
  MODRAIL_FIELDS(Blockable, block)
};

// What is said to an MCP server's question. Without an `action` or a `block`, nothing is.
struct ElicitationReply {
  std::optional<std::string> action;  // "accept", "decline" or "cancel".
  Json content;
  std::optional<std::string> block;  // It declines.
  MODRAIL_FIELDS(ElicitationReply, action, content, block)
};

// The field `added`, which is all that a handler may rewrite in most of these events.
#define MODRAIL_CLASSIC_ADDED                       \
  static constexpr std::array kRewritable{"added"}; \
  Json added

enum class Decision { kAllow, kAsk, kDefer, kDeny };
BOOST_DESCRIBE_ENUM(Decision, kAllow, kAsk, kDefer, kDeny)

enum class RunStatus { kRunning, kSuspended, kCompleted, kFailed, kCancelled, kBlocked };
BOOST_DESCRIBE_ENUM(RunStatus, kRunning, kSuspended, kCompleted, kFailed, kCancelled, kBlocked)

// What became of a call or a prompt, in the order of strength.
enum class Verdict { kAllow, kRewrite, kAsk, kDeny };
BOOST_DESCRIBE_ENUM(Verdict, kAllow, kRewrite, kAsk, kDeny)

// The place in a call's pipeline that refused it.
enum class DenialSource { kToolCall, kPreToolUse, kToolCheck, kVeto, kApproval, kToolRun };
BOOST_DESCRIBE_ENUM(DenialSource, kToolCall, kPreToolUse, kToolCheck, kVeto, kApproval, kToolRun)

// The reason with which a mod refuses in the name of the person whom it asked. It is stored, and
// is how a log tells that person's refusal from the mod's own.
inline constexpr const char* kUserSaidNo = "the user said no";

// A session was opened, or its conversation was compacted or cleared. Not raised for a subagent.
struct SessionStart {
  static constexpr std::string_view kName = "classic.SessionStart";
  std::string source;  // "startup", "resume", "compact" or "clear".
  std::string model;
  std::optional<std::int64_t> context_tokens;  // These two are for a resume after a reply.
  std::optional<std::int64_t> seconds_since_last_response;
  std::optional<std::string> session_title;
  std::optional<bool> prompt_cache_likely_expired;  // And so are these two.
  std::optional<double> estimated_cache_write_usd;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(SessionStart, source, model, context_tokens, seconds_since_last_response,
                 session_title, prompt_cache_likely_expired, estimated_cache_write_usd, added)

  using Answer = Briefing;
};

// A session is being closed, or cleared. Not raised for a subagent.
struct SessionEnd {
  static constexpr std::string_view kName = "classic.SessionEnd";
  std::string reason;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(SessionEnd, reason, added)

  using Answer = Observed;
};

// Before the model sees a prompt. `block` keeps it out of the conversation.
struct UserPromptSubmit {
  static constexpr std::string_view kName = "classic.UserPromptSubmit";
  static constexpr bool kGate = true;
  std::string prompt;
  std::optional<std::string> session_title;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(UserPromptSubmit, prompt, session_title, added)

  using Answer = Feedback;
  static Answer Block(std::string reason) { return {.block = std::move(reason)}; }
  static Answer Refuse(std::string reason) { return Block(std::move(reason)); }
};

// After a call's input is validated, before its permission is checked.
struct PreToolUse {
  static constexpr std::string_view kName = "classic.PreToolUse";
  static constexpr bool kGate = true;
  static constexpr std::array kRewritable{"input"};
  std::string tool;
  std::string tool_use_id;
  Json input;
  MODRAIL_FIELDS(PreToolUse, tool, tool_use_id, input)

  struct Answer {
    std::optional<Decision> decision;
    std::optional<std::string> reason;
    std::optional<Json> updated_input;  // The whole input, not a patch.
    std::vector<std::string> context;
    std::optional<std::string> halt;
    MODRAIL_FIELDS(Answer, decision, reason, updated_input, context, halt)
  };
  static Answer Allow() { return {Decision::kAllow}; }
  static Answer Ask(std::string reason) { return {Decision::kAsk, std::move(reason)}; }
  static Answer Defer() { return {Decision::kDefer}; }
  static Answer Deny(std::string reason) { return {Decision::kDeny, std::move(reason)}; }
  static Answer Refuse(std::string reason) { return Deny(std::move(reason)); }
  static void Carry(const PreToolUse& rewritten, Answer& answer) {
    if (!answer.updated_input) answer.updated_input.emplace(rewritten.input);
  }
};

// A person would be asked about a call. An answer with `allow` decides in their place; without one
// the run is suspended until they answer.
struct PermissionRequest {
  static constexpr std::string_view kName = "classic.PermissionRequest";
  static constexpr bool kGate = true;
  static constexpr std::array kJsonNames{JsonName{"requested_by", "requestedBy"}};
  std::string tool;
  std::string tool_use_id;
  Json input;
  std::string reason;    // Why the call needs approval.
  std::string asked_by;  // The mod.
  std::optional<std::string> requested_by;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(PermissionRequest, tool, tool_use_id, input, reason, asked_by, requested_by, added)

  struct Answer {
    std::optional<bool> allow;
    std::optional<std::string> reason;
    std::optional<Json> updated_input;
    std::optional<std::string> halt;
    std::vector<Json> updated_permissions;  // In the form of Claude Code's hooks.
    std::optional<bool> by_user;            // The handler asked a person, whose answer this is.
    MODRAIL_FIELDS(Answer, allow, reason, updated_input, halt, updated_permissions, by_user)
  };
  static Answer Allow() { return {true}; }
  static Answer Deny(std::string reason) { return {false, std::move(reason)}; }
  static Answer Refuse(std::string reason) { return Deny(std::move(reason)); }
};

// A call ended refused, whoever refused it.
struct PermissionDenied {
  static constexpr std::string_view kName = "classic.PermissionDenied";
  std::string tool;
  std::string tool_use_id;
  Json input;
  std::string reason;
  DenialSource source = DenialSource::kToolCall;
  std::string by;  // The mod, or "engine".
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(PermissionDenied, tool, tool_use_id, input, reason, source, by, added)

  using Answer = Observed;
};

// A tool succeeded. `block` undoes nothing: the model reads it beside the result.
struct PostToolUse {
  static constexpr std::string_view kName = "classic.PostToolUse";
  std::string tool;
  std::string tool_use_id;
  Json input;
  ToolResult result;
  std::int64_t duration_ms = 0;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(PostToolUse, tool, tool_use_id, input, result, duration_ms, added)

  struct Answer {
    std::optional<std::string> block;
    std::vector<std::string> context;
    std::optional<ToolResult> updated_output;
    std::optional<std::string> halt;
    MODRAIL_FIELDS(Answer, block, context, updated_output, halt)
  };
  static Answer Block(std::string reason) { return {.block = std::move(reason)}; }
};

// A tool started and failed. The model reads `block` beside the error.
struct PostToolUseFailure {
  static constexpr std::string_view kName = "classic.PostToolUseFailure";
  std::string tool;
  std::string tool_use_id;
  Json input;
  std::string error;
  std::int64_t duration_ms = 0;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(PostToolUseFailure, tool, tool_use_id, input, error, duration_ms, added)

  using Answer = Feedback;
  static Answer Block(std::string reason) { return {.block = std::move(reason)}; }
};

// Every call of a reply has its answer. `block` ends the run, and stays in the conversation.
struct PostToolBatch {
  static constexpr std::string_view kName = "classic.PostToolBatch";
  struct Call {
    std::string tool;
    Json input;
    ToolReply reply;
    MODRAIL_FIELDS(Call, tool, input, reply)
  };
  std::vector<Call> tool_calls;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(PostToolBatch, tool_calls, added)

  using Answer = Feedback;
  static Answer Block(std::string reason) { return {.block = std::move(reason)}; }
};

struct BackgroundTask {
  std::string id;
  std::string type;    // "subagent", or as a mod calls its work, such as "shell".
  std::string status;  // "running".
  std::string description;
  std::optional<std::string> agent_type;
  std::optional<std::string> command;
  MODRAIL_FIELDS(BackgroundTask, id, type, status, description, agent_type, command)
};

// The model has finished. `block` or `context` makes it go on, at most 8 times in a run.
struct Stop {
  static constexpr std::string_view kName = "classic.Stop";
  bool stop_hook_active = false;  // Whether it is going on because of an earlier block.
  std::string last_assistant_message;
  std::optional<std::vector<BackgroundTask>> background_tasks;  // If any is at work.
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(Stop, stop_hook_active, last_assistant_message, background_tasks, added)

  using Answer = Feedback;
  static Answer Block(std::string reason) { return {.block = std::move(reason)}; }
};

// A model's error ends the run. Raised in the place of Stop.
struct StopFailure {
  static constexpr std::string_view kName = "classic.StopFailure";
  ErrorCode error = ErrorCode::kInternal;
  std::string error_details;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(StopFailure, error, error_details, added)

  using Answer = Observed;
};

// A subagent was spawned. Raised in its own session, in the place of UserPromptSubmit.
struct SubagentStart {
  static constexpr std::string_view kName = "classic.SubagentStart";
  std::string agent_id;
  std::string agent_type;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(SubagentStart, agent_id, agent_type, added)

  using Answer = Briefing;
};

// As Stop, for a subagent.
struct SubagentStop {
  static constexpr std::string_view kName = "classic.SubagentStop";
  std::string agent_id;
  std::string agent_type;
  bool stop_hook_active = false;
  std::string last_assistant_message;
  std::optional<std::vector<BackgroundTask>> background_tasks;  // Of the whole session.
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(SubagentStop, agent_id, agent_type, stop_hook_active, last_assistant_message,
                 background_tasks, added)

  using Answer = Feedback;
  static Answer Block(std::string reason) { return {.block = std::move(reason)}; }
};

// Before the conversation is summarised. `block` prevents it.
struct PreCompact {
  static constexpr std::string_view kName = "classic.PreCompact";
  std::string trigger;  // "manual", "auto" for a threshold or an overflow, or "plugin".
  std::string custom_instructions;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(PreCompact, trigger, custom_instructions, added)

  struct Answer {
    std::optional<std::string> block;
    std::vector<std::string> instructions;  // For the summary.
    MODRAIL_FIELDS(Answer, block, instructions)
  };
  static Answer Block(std::string reason) { return {.block = std::move(reason)}; }
};

// The conversation was summarised.
struct PostCompact {
  static constexpr std::string_view kName = "classic.PostCompact";
  std::string trigger;
  std::string compact_summary;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(PostCompact, trigger, compact_summary, added)

  using Answer = Observed;
};

// The user is wanted: for an approval, for an MCP server's question, or for the next prompt.
struct Notification {
  static constexpr std::string_view kName = "classic.Notification";
  std::string message;
  std::string notification_type;  // Such as "permission_prompt" or "idle_prompt".
  std::optional<std::string> title;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(Notification, message, notification_type, title, added)

  using Answer = Observed;
};

// A prompt that names a command is about to become its text. `block` keeps it from the model.
struct UserPromptExpansion {
  static constexpr std::string_view kName = "classic.UserPromptExpansion";
  std::string expansion_type;  // "slash_command" or "mcp_prompt".
  std::string command_name;
  std::string command_args;
  std::string command_source;
  std::string prompt;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(UserPromptExpansion, expansion_type, command_name, command_args, command_source,
                 prompt, added)

  using Answer = Feedback;
  static Answer Block(std::string reason) { return {.block = std::move(reason)}; }
};

// A shell call in the text of a command or a skill is about to run. `block` refuses it.
struct PreSkillShellCommand {
  static constexpr std::string_view kName = "classic.PreSkillShellCommand";
  std::string tool;
  std::string tool_use_id;
  Json input;
  std::string command_name;
  std::string command_source;
  std::string invoked_by;  // "user", or "claude" for the model.
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(PreSkillShellCommand, tool, tool_use_id, input, command_name, command_source,
                 invoked_by, added)

  using Answer = Blockable;
  static Answer Block(std::string reason) { return {.block = std::move(reason)}; }
};

// An MCP server asks the user something. An answer decides in their place.
struct Elicitation {
  static constexpr std::string_view kName = "classic.Elicitation";
  std::string mcp_server_name;
  std::string message;
  std::string mode;  // "form" or "url".
  std::optional<std::string> url;
  std::optional<std::string> elicitation_id;
  Json requested_schema;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(Elicitation, mcp_server_name, message, mode, url, elicitation_id, requested_schema,
                 added)

  using Answer = ElicitationReply;
};

// The user's reply is about to go to the MCP server. An answer takes its place.
struct ElicitationResult {
  static constexpr std::string_view kName = "classic.ElicitationResult";
  std::string mcp_server_name;
  std::string mode;
  std::string action;
  std::optional<std::string> elicitation_id;
  Json content;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(ElicitationResult, mcp_server_name, mode, action, elicitation_id, content, added)

  using Answer = ElicitationReply;
};

// A file that a hook or a script has named was changed.
struct FileChanged {
  static constexpr std::string_view kName = "classic.FileChanged";
  std::string file_path;
  std::string event;  // "add", "change" or "unlink".
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(FileChanged, file_path, event, added)

  using Answer = Observed;
};

// The agent's current directory has changed.
struct CwdChanged {
  static constexpr std::string_view kName = "classic.CwdChanged";
  std::string old_cwd;
  std::string new_cwd;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(CwdChanged, old_cwd, new_cwd, added)

  using Answer = Observed;
};

// A file of instructions was read for the model.
struct InstructionsLoaded {
  static constexpr std::string_view kName = "classic.InstructionsLoaded";
  std::string file_path;
  std::string memory_type;  // "Managed", "User", "Project" or "Local".
  std::string load_reason;  // "session_start", "include", "nested_traversal" or "path_glob_match".
  std::optional<std::string> parent_file_path;
  std::optional<std::string> trigger_file_path;
  std::optional<std::vector<std::string>> globs;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(InstructionsLoaded, file_path, memory_type, load_reason, parent_file_path,
                 trigger_file_path, globs, added)

  using Answer = Observed;
};

// An item is about to join the to-do list by TaskCreate. `block` keeps it out.
struct TaskCreated {
  static constexpr std::string_view kName = "classic.TaskCreated";
  std::string task_id;
  std::string task_subject;
  std::optional<std::string> task_description;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(TaskCreated, task_id, task_subject, task_description, added)

  using Answer = Blockable;
  static Answer Block(std::string reason) { return {.block = std::move(reason)}; }
};

// An item is about to be marked as completed by TaskUpdate. `block` leaves it as it is.
struct TaskCompleted {
  static constexpr std::string_view kName = "classic.TaskCompleted";
  std::string task_id;
  std::string task_subject;
  std::optional<std::string> task_description;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(TaskCompleted, task_id, task_subject, task_description, added)

  using Answer = Blockable;
  static Answer Block(std::string reason) { return {.block = std::move(reason)}; }
};

// An agent needs a worktree. With a `worktree_path` it works there, and git is not asked.
struct WorktreeCreate {
  static constexpr std::string_view kName = "classic.WorktreeCreate";
  std::string name;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(WorktreeCreate, name, added)

  struct Answer {
    std::optional<std::string> block;
    std::optional<std::string> worktree_path;
    MODRAIL_FIELDS(Answer, block, worktree_path)
  };
};

// A worktree that a hook has made is to go, which is left to the hooks. `block` says that it stays.
struct WorktreeRemove {
  static constexpr std::string_view kName = "classic.WorktreeRemove";
  std::string worktree_path;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(WorktreeRemove, worktree_path, added)

  struct Answer {
    std::optional<std::string> block;
    MODRAIL_FIELDS(Answer, block)
  };
};

// A turn was cancelled. Raised before `turn.complete`, and not for a subagent.
struct Interrupt {
  static constexpr std::string_view kName = "classic.Interrupt";
  std::string source;  // "user", or "system" if a mod has aborted it.
  std::string reason;
  std::optional<std::string> via;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(Interrupt, source, reason, via, added)

  using Answer = Observed;
};

// A reply has text for the user, who is given `display_content` in its place. Raised once for each,
// and not for a subagent.
struct MessageDisplay {
  static constexpr std::string_view kName = "classic.MessageDisplay";
  std::string turn_id;
  std::string message_id;
  std::string delta;
  std::int64_t index = 0;
  bool final = true;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(MessageDisplay, turn_id, message_id, delta, index, final, added)

  struct Answer {
    std::optional<std::string> display_content;
    MODRAIL_FIELDS(Answer, display_content)
  };
};

// A settings file was changed. The session keeps the settings that it has read, so `block` is only
// told to the user.
struct ConfigChange {
  static constexpr std::string_view kName = "classic.ConfigChange";
  std::string
      source;  // "user_settings", "project_settings", "local_settings" or "policy_settings".
  std::string file_path;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(ConfigChange, source, file_path, added)

  using Answer = Blockable;
  static Answer Block(std::string reason) { return {.block = std::move(reason)}; }
};

// The command /model is about to change the session's model. `block` prevents that.
struct PreModelSwitch {
  static constexpr std::string_view kName = "classic.PreModelSwitch";
  std::string from_model;
  std::string to_model;
  std::string requested_model;
  std::string source;  // "command".
  std::int64_t context_tokens = 0;
  bool prompt_cache_warm = false;
  std::string cache_ttl;
  double estimated_cache_write_usd = 0;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(PreModelSwitch, from_model, to_model, requested_model, source, context_tokens,
                 prompt_cache_warm, cache_ttl, estimated_cache_write_usd, added)

  using Answer = Blockable;
  static Answer Block(std::string reason) { return {.block = std::move(reason)}; }
};

// The command /model has changed the session's model.
struct PostModelSwitch {
  static constexpr std::string_view kName = "classic.PostModelSwitch";
  std::string from_model;
  std::string to_model;
  std::string requested_model;
  std::string source;  // "command".
  std::int64_t context_tokens = 0;
  bool prompt_cache_warm = false;
  std::string cache_ttl;
  double estimated_cache_write_usd = 0;
  MODRAIL_CLASSIC_ADDED;
  MODRAIL_FIELDS(PostModelSwitch, from_model, to_model, requested_model, source, context_tokens,
                 prompt_cache_warm, cache_ttl, estimated_cache_write_usd, added)

  using Answer = Briefing;
};

using ClassicEvents =
    boost::mp11::mp_list<SessionStart, SessionEnd, UserPromptSubmit, PreToolUse, PermissionRequest,
                         PermissionDenied, PostToolUse, PostToolUseFailure, PostToolBatch, Stop,
                         StopFailure, SubagentStart, SubagentStop, PreCompact, PostCompact,
                         Notification, UserPromptExpansion, PreSkillShellCommand, Elicitation,
                         ElicitationResult, FileChanged, CwdChanged, InstructionsLoaded,
                         TaskCreated, TaskCompleted, WorktreeCreate, WorktreeRemove, Interrupt,
                         MessageDisplay, PreModelSwitch, PostModelSwitch, ConfigChange>;

}  // namespace modrail
