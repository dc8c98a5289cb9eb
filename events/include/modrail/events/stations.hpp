#pragma once

// The events of the loop that wrap the classic ones.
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

#include "modrail/events/classic.hpp"
#include "modrail/events/host_events.hpp"
#include "modrail/events/message.hpp"
#include "modrail/events/prompt_events.hpp"

namespace modrail {

// The mods were registered afresh. Raised at each opening, as a rule before SessionStart.
struct SessionOpen {
  static constexpr std::string_view kName = "session.start";
  std::string cwd;
  std::optional<std::string> surface;  // As in SessionSettings.
  MODRAIL_FIELDS(SessionOpen, cwd, surface)

  using Answer = Observed;
};

// The session is about to be let go, a subagent's too. Raised after SessionEnd. With `goes_on` it
// is only being cleared: its conversation ends, and its mods stay loaded.
struct SessionClose {
  static constexpr std::string_view kName = "session.end";
  std::string reason;
  std::optional<bool> goes_on;
  MODRAIL_FIELDS(SessionClose, reason, goes_on)
  using Answer = Observed;
};

// "/name args".
struct SlashCall {
  std::string name;
  std::string args;
  MODRAIL_FIELDS(SlashCall, name, args)
};

// A prompt or steering text enters. Its bottom is `classic.UserPromptSubmit`.
struct PromptSubmit {
  static constexpr std::string_view kName = "prompt.submit";
  static constexpr bool kGate = true;
  static constexpr std::array kRewritable{"text", "context"};
  std::string text;
  std::vector<std::string> context;
  std::optional<std::string> origin;   // The mod that queued it, unless it is the user's.
  std::optional<SlashCall> command;    // If it names a Markdown command or a skill.
  std::optional<bool> is_typed;        // By a person, in a session that has a surface.
  std::optional<std::string> turn_id;  // Of the turn that it steers.
  std::optional<bool> as_user;         // As in PromptQueue.
  MODRAIL_FIELDS(PromptSubmit, text, context, origin, command, is_typed, turn_id, as_user)

  struct Answer {
    std::optional<std::string> text;
    std::vector<std::string> context;
    std::optional<std::string> drop;
    MODRAIL_FIELDS(Answer, text, context, drop)
    std::string_view Flaw() const {
      return text.has_value() == drop.has_value() ? "it needs either a text or a drop" : "";
    }
  };
  static Answer Drop(std::string reason) { return {.drop = std::move(reason)}; }
  static Answer Refuse(std::string reason) { return Drop(std::move(reason)); }
};

// A slash command is run. If a handler answers, no model is asked: the run completes with `text`,
// which the model reads later unless it is for display only. The bottom serves the other commands.
struct CommandRun {
  static constexpr std::string_view kName = "command.run";
  static constexpr std::array kRewritable{"args"};
  std::string command;
  std::string args;
  std::optional<std::string> origin;  // The mod that runs it, unless the user does.
  std::optional<bool> is_typed;       // As in PromptSubmit.
  MODRAIL_FIELDS(CommandRun, command, args, origin, is_typed)

  struct Answer {
    std::optional<std::string> text;
    std::vector<std::string> context;
    std::optional<bool> is_text_display_only;
    std::optional<int> exit_code;     // Any but 0 fails the run, and is the program's exit status.
    std::optional<bool> is_rejected;  // There is no such command, or it cannot run now.
    MODRAIL_FIELDS(Answer, text, context, is_text_display_only, exit_code, is_rejected)
    std::string_view Flaw() const {
      return exit_code.value_or(0) < 0 || exit_code > 255 ? "an exit code is from 0 to 255" : "";
    }
  };
  static Answer Refuse(std::string reason) { return {.text = std::move(reason), .exit_code = 1}; }
};

// A run's prompt was accepted.
struct TurnStart {
  static constexpr std::string_view kName = "turn.start";
  std::string turn_id;
  std::string text;
  std::optional<SlashCall> command;  // If `text` is what a Markdown command or a skill stands for.
  MODRAIL_FIELDS(TurnStart, turn_id, text, command)
  using Answer = Observed;
};

// A run is about to end. `text` is shown to the user. If it would complete, a prompt that is queued
// here keeps it going. Nothing can be approved here, and no subagent started.
struct TurnComplete {
  static constexpr std::string_view kName = "turn.complete";
  std::string turn_id;
  std::string answer;
  RunStatus status = RunStatus::kCompleted;
  std::optional<Error> error;
  std::int64_t duration_ms = 0;
  Usage usage;
  MODRAIL_FIELDS(TurnComplete, turn_id, answer, status, error, duration_ms, usage)

  struct Answer {
    std::optional<std::string> text;
    MODRAIL_FIELDS(Answer, text)
  };
};

// Something joins the conversation. Only texts and tool results can be edited, and the log keeps
// the original too: to keep a secret out of it, use `tool.output`. Its trace keeps no values.
struct SessionAppend {
  static constexpr std::string_view kName = "session.append";
  static constexpr bool kBulky = true;
  static constexpr std::array kRewritable{"content"};
  // "prompt", "queue" and then "delivery" (steering), "response", "tool-result", "hook-context",
  // "command", "compaction", or "note" for a mod's own.
  std::string door;
  std::string uuid;
  Role role = Role::kUser;
  std::vector<Block> content;
  MODRAIL_FIELDS(SessionAppend, door, uuid, role, content)

  struct Answer {
    std::vector<Block> content;
    MODRAIL_FIELDS(Answer, content)
  };
};

// A model has replied, and the session's tokens and cost have moved.
struct SessionMeasure {
  static constexpr std::string_view kName = "session.measure";
  Gauges gauges;
  // Which of "context", "rateLimits", "cost" and "promptCache" have moved since it was last raised.
  std::optional<std::vector<std::string>> changed;
  MODRAIL_FIELDS(SessionMeasure, gauges, changed)
  using Answer = Observed;
};

// A run begins, waits for a person, goes on, or ends. Not raised for a subagent.
struct SessionActivity {
  static constexpr std::string_view kName = "session.state";
  std::string status;  // "busy", "waiting" or "idle".
  std::optional<std::string> waiting_for;
  MODRAIL_FIELDS(SessionActivity, status, waiting_for)
  using Answer = Observed;
};

// The user has cancelled a run. Raised before `classic.Interrupt`.
struct SessionStop {
  static constexpr std::string_view kName = "session.stop";
  bool is_turn_running = false;
  MODRAIL_FIELDS(SessionStop, is_turn_running)
  using Answer = Observed;
};

// What the mod `sender` has sent with `session.send` arrives, before `prompt.submit`. An answer
// without a `text` keeps it from the model.
struct SessionReceive {
  static constexpr std::string_view kName = "session.receive";
  static constexpr std::array kRewritable{"text"};
  std::string text;
  std::string sender;
  MODRAIL_FIELDS(SessionReceive, text, sender)

  struct Answer {
    std::optional<std::string> text;
    std::optional<std::string> consumed;  // Why it goes no further.
    MODRAIL_FIELDS(Answer, text, consumed)
  };
};

// A tool result that the model has not yet seen.
struct NewResult {
  std::string tool_use_id;
  std::string text;
  MODRAIL_FIELDS(NewResult, tool_use_id, text)
};

// Before a step: does the context need room? The bottom leaves it as it is.
struct ContextCheck {
  static constexpr std::string_view kName = "context.check";
  std::string model;
  std::int64_t tokens = 0;       // The last reply's count, and an estimate of what came after.
  std::int64_t image_bytes = 0;  // Of base64, in the whole conversation.
  std::vector<NewResult> new_results;
  std::optional<std::int64_t> window_tokens;  // The context's size, if the server has told.
  MODRAIL_FIELDS(ContextCheck, model, tokens, image_bytes, new_results, window_tokens)

  struct Answer {
    // The text that the model reads in the place of these results' own, which Host::ReadResult
    // gives.
    std::vector<NewResult> moved;
    std::optional<std::int64_t> image_bytes_max;  // The oldest images give way until it holds.
    std::optional<bool> compact;                  // At most once a step.
    MODRAIL_FIELDS(Answer, moved, image_bytes_max, compact)
  };
};

// Shortens the conversation. The bottom puts a summary in the place of all but its latest messages.
// The engine drops any call or result whose other half the answer has left out.
struct SessionCompact {
  static constexpr std::string_view kName = "session.compact";
  static constexpr bool kBulky = true;
  static constexpr std::array kRewritable{"instructions", "messages"};
  std::string trigger;  // "manual", "auto", or "plugin" for a mod's wish.
  std::string instructions;
  std::vector<Message> messages;
  MODRAIL_FIELDS(SessionCompact, trigger, instructions, messages)

  struct Answer {
    std::optional<std::vector<Message>> messages;
    std::optional<std::string> skip;
    MODRAIL_FIELDS(Answer, messages, skip)
    std::string_view Flaw() const {
      return messages.has_value() == skip.has_value() ? "it needs either messages or a skip" : "";
    }
  };
  static Answer Skip(std::string reason) { return {.skip = std::move(reason)}; }
  static Answer Refuse(std::string reason) { return Skip(std::move(reason)); }
};

// One model request. A handler may change the model, retry, or answer without any request.
struct TurnStep {
  static constexpr std::string_view kName = "turn.step";
  static constexpr std::array kRewritable{"model", "effort", "omissions"};
  std::string model;  // "PROVIDER/NAME".
  std::optional<std::string> effort;
  std::int64_t index = 0;  // Within the run, from 0.
  std::int64_t message_count = 0;
  std::optional<std::string> purpose;  // "summary", unless the request is the conversation's next.
  std::optional<std::string> turn_id;
  // Left out of this request and, if its reply is the one that is taken, of the conversation.
  std::vector<Omission> omissions;
  MODRAIL_FIELDS(TurnStep, model, effort, index, message_count, purpose, turn_id, omissions)

  struct Answer {
    std::optional<Reply> reply;
    std::optional<ModelError> error;
    MODRAIL_FIELDS(Answer, reply, error)
    std::string_view Flaw() const {
      return reply.has_value() == error.has_value() ? "it needs either a reply or an error" : "";
    }
  };
  static Answer Refuse(std::string reason) {
    return {.error = ModelError{ErrorCode::kRefused, std::move(reason)}};
  }
};

// One whole call, the model's or a mod's. Its bottom runs from PreToolUse to PostToolUse.
struct ToolCall {
  static constexpr std::string_view kName = "tool.call";
  static constexpr bool kGate = true;
  static constexpr std::array kRewritable{"input"};
  static constexpr std::array kJsonNames{JsonName{"requested_by", "requestedBy"}};
  std::string tool;
  std::string tool_use_id;
  Json input;
  std::optional<std::string> requested_by;  // The mod, for an extension call.
  MODRAIL_FIELDS(ToolCall, tool, tool_use_id, input, requested_by)

  using Answer = ToolOutcome;
  static Answer Deny(std::string reason) { return {.deny = std::move(reason)}; }
  static Answer Refuse(std::string reason) { return Deny(std::move(reason)); }
};

// May this call run, with its final input? The bottom follows `hook`, and otherwise allows.
struct ToolCheck {
  static constexpr std::string_view kName = "tool.check";
  static constexpr bool kGate = true;
  static constexpr std::array kJsonNames{JsonName{"requested_by", "requestedBy"}};
  std::string tool;
  std::string tool_use_id;
  Json input;
  bool read_only = false;
  std::string cwd;
  std::optional<Decision> hook;  // What PreToolUse decided. A deny never gets this far.
  std::optional<std::string> requested_by;
  std::optional<bool> by_mcp_call;  // That mod has made it with `mcp.call`.
  MODRAIL_FIELDS(ToolCheck, tool, tool_use_id, input, read_only, cwd, hook, requested_by,
                 by_mcp_call)

  struct Answer {
    Decision decision = Decision::kDeny;
    std::optional<std::string> reason;
    MODRAIL_FIELDS(Answer, decision, reason)
  };
  static Answer Allow() { return {Decision::kAllow}; }
  static Answer Ask(std::string reason) { return {Decision::kAsk, std::move(reason)}; }
  static Answer Deny(std::string reason) { return {Decision::kDeny, std::move(reason)}; }
  static Answer Refuse(std::string reason) { return Deny(std::move(reason)); }
};

// An approved call, just before its tool runs. A handler may answer in the tool's place.
struct ToolRun {
  static constexpr std::string_view kName = "tool.run";
  static constexpr bool kGate = true;
  std::string tool;
  std::string tool_use_id;
  Json input;
  bool read_only = false;
  MODRAIL_FIELDS(ToolRun, tool, tool_use_id, input, read_only)

  using Answer = ToolOutcome;
  static Answer Deny(std::string reason) { return {.deny = std::move(reason)}; }
  static Answer Refuse(std::string reason) { return Deny(std::move(reason)); }
};

// A tool's raw output, before it is stored or seen. If a handler fails, the output is withheld.
struct ToolOutput {
  static constexpr std::string_view kName = "tool.output";
  static constexpr bool kSealed = true;
  static constexpr std::array kRewritable{"result"};
  std::string tool;
  std::string tool_use_id;
  ToolResult result;
  MODRAIL_FIELDS(ToolOutput, tool, tool_use_id, result)

  using Answer = ToolResult;
  static Answer Refuse(const std::string& reason) {
    return ToolResult::Failure("The tool ran, but its output is withheld: " + reason);
  }
};

using StationEvents =
    boost::mp11::mp_list<SessionOpen, SessionClose, PromptSubmit, ContextCheck, SessionCompact,
                         TurnStep, ToolCall, ToolCheck, ToolRun, ToolOutput, CommandRun, TurnStart,
                         TurnComplete, SessionAppend, SessionMeasure, SessionActivity, SessionStop,
                         SessionReceive>;

}  // namespace modrail
