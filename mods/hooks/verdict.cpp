#include "mods/hooks/verdict.hpp"

#include <absl/strings/str_join.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/common/claude/mcp.hpp"
#include "mods/common/claude/unhonoured.hpp"
#include "mods/common/members.hpp"

namespace modrail::mods::hooks {
namespace {

// Claude Code's output object, with its own spelling of the keys.
struct Specific {
  static constexpr std::array kJsonNames{JsonName{"event", "hookEventName"},
                                         JsonName{"verdict", "permissionDecision"},
                                         JsonName{"reason", "permissionDecisionReason"},
                                         JsonName{"input", "updatedInput"},
                                         JsonName{"context", "additionalContext"},
                                         JsonName{"output", "updatedToolOutput"},
                                         JsonName{"mcp_output", "updatedMCPToolOutput"},
                                         JsonName{"first_message", "initialUserMessage"},
                                         JsonName{"title", "sessionTitle"},
                                         JsonName{"worktree_path", "worktreePath"}};
  std::string event;
  std::optional<Decision> verdict;
  std::optional<std::string> reason;
  std::optional<Json> input;
  std::optional<std::string> context;
  Json output;
  Json mcp_output;
  std::optional<std::string> first_message;
  Json decision;
  Json title;
  std::optional<std::string> action;
  Json content;
  std::optional<std::string> worktree_path;
  MODRAIL_FIELDS(Specific, event, verdict, reason, input, context, output, mcp_output,
                 first_message, decision, title, action, content, worktree_path)
};

struct Output {
  static constexpr std::array kJsonNames{
      JsonName{"goes_on", "continue"}, JsonName{"stop_reason", "stopReason"},
      JsonName{"message", "systemMessage"}, JsonName{"specific", "hookSpecificOutput"},
      JsonName{"misplaced", "permissionDecision"}};
  std::optional<bool> goes_on;
  std::optional<std::string> stop_reason;
  std::optional<std::string> message;
  std::optional<std::string> decision;
  std::optional<std::string> reason;
  std::optional<Specific> specific;
  Json misplaced;
  MODRAIL_FIELDS(Output, goes_on, stop_reason, message, decision, reason, specific, misplaced)
};

std::string Trimmed(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(std::string(WithoutBom(text))));
}

// The tool's result as a hook has changed it, if the change can be put into words for the model.
std::optional<ToolResult> Replaced(const Json& event, const Json& output) {
  ToolResult result = FromJson<ToolResult>(Member(event, "result")).value();
  const std::string& tool = StringMember(event, "tool");
  const Json& text = tool == "WebFetch" ? Member(output, "result")
                     : tool == "Bash"
                         ? Member(output, "stdout")
                         : Member(tool == "Read" ? Member(output, "file") : output, "content");
  if (output.is_string()) {
    result.content = {Text{output}};
  } else if (tool.starts_with("mcp__")) {
    result.content =
        ResultOfMcpCall(output.is_array()            ? Json{{"content", output}}
                        : output.contains("content") ? output
                                                     : Json{{"structuredContent", output}})
            .content;
  } else if ((tool == "Write" || tool == "Edit") && output.contains("filePath")) {
    // The model reads nothing of the file here.
  } else if (text.is_string()) {
    result.content = {Text{text.get<std::string>() + StringMember(output, "stderr")}};
  } else if (const auto names = FromJson<std::vector<std::string>>(Member(output, "filenames"))) {
    result.content = {Text{absl::StrJoin(names.value(), "\n")}};
  } else {
    return std::nullopt;
  }
  result.structured = output;
  return result;
}

class Reader {
 public:
  Reader(const Hook& hook, const Execution& execution, const Json& event)
      : hook_(hook),
        execution_(execution),
        event_(event),
        name_(hook.event->name),
        out_(Trimmed(execution.out)),
        err_(Trimmed(execution.err)) {}

  Verdict Read() {
    if (execution_.timed_out) {
      Fail(Concat("timed out after ", hook_.timeout.count(), " ms"));
    } else if (execution_.failure) {
      Fail(*execution_.failure);
    } else if (hook_.asks_model()) {
      ReadJudgement();
    } else {
      ReadProcess();
    }
    return std::move(verdict_);
  }

 private:
  void ReadProcess() {
    const bool is_json = out_.starts_with('{') && out_.ends_with('}');
    const Result<void> applied = is_json ? ReadObject() : Ok();
    const int code = execution_.exit_code;
    if (code == 2) {
      const std::string& tool = StringMember(event_, "tool");
      const bool has_reason =
          verdict_.block || (verdict_.decision == Decision::kDeny && gave_reason_);
      if (!has_reason)
        Block(Concat(name_, tool.empty() ? "" : ":", tool, " hook error: [", hook_.Label(),
                     "]: ", err_.empty() ? "no message" : err_));
    } else if (!applied) {
      Fail("printed JSON that is not valid: " + applied.error().message);
    } else if (code != 0 && (!is_json || !ExcusesItsStatus())) {
      Fail(Concat("exited with status ", code, err_.empty() ? "" : ": ",
                  Abbreviate(err_.substr(0, err_.find('\n')), 300)));
    } else if (!is_json) {
      ReadPlainText();
    }
  }

  // A guard that prints JSON as it crashes has not allowed anything by that.
  bool ExcusesItsStatus() const {
    const bool objects = verdict_.decision > Decision::kAllow || verdict_.block || verdict_.halt;
    return hook_.on_failure == OnFailure::kAllow ||
           (hook_.on_failure == OnFailure::kAsk && objects);
  }

  void ReadPlainText() {
    static const RE2 decision(
        R"re("(permissionDecision|decision|continue|hookSpecificOutput)"\s*:)re");
    if (RE2::PartialMatch(out_, decision))
      Fail(
          "printed a decision amid other text, so it is ignored; "
          "print one JSON object and nothing else");
    static const RE2 tell_the_model(
        "SessionStart|UserPrompt(Submit|Expansion)|PreCompact|PostModelSwitch");
    if (out_.empty()) return;
    if (RE2::FullMatch(std::string(name_), tell_the_model)) verdict_.context.push_back(out_);
    if (name_ == "WorktreeCreate") verdict_.worktree_path = out_.substr(out_.rfind('\n') + 1);
  }

  Result<void> ReadObject() {
    BOOST_OUTCOME_TRY(Json json, ParseJson(out_));
    NoteUnhonoured(json);
    BOOST_OUTCOME_TRY(const Output output, FromJson<Output>(json));
    if (output.specific && output.specific->event != name_) {
      return Error{ErrorCode::kInvalidArgument,
                   Concat("hookSpecificOutput needs \"hookEventName\": \"", name_, "\"")};
    }
    if (output.decision && output.decision != "block" && output.decision != "approve") {
      return Error{ErrorCode::kInvalidArgument, R"("decision" must be "block" or "approve")"};
    }
    if (output.specific) {
      BOOST_OUTCOME_TRY(ReadSpecific(*output.specific));
      ReadOwnMembers(*output.specific);
    }
    if (output.decision == "block") {
      gave_reason_ = output.reason.has_value();
      if (gave_reason_ || execution_.exit_code != 2)
        Block(output.reason.value_or("blocked by the hook " + hook_.Label()));
    }
    if (output.decision == "approve" && name_ == "PreToolUse" && !verdict_.decision)
      verdict_.decision = Decision::kAllow;
    if (output.goes_on == false)
      verdict_.halt = output.stop_reason.value_or("stopped by the hook " + hook_.Label());
    NoteWhatEventLacks(output);
    if (output.message) verdict_.notices.push_back(*output.message);
    if (!output.misplaced.is_null() && !verdict_.decision)
      Fail("put permissionDecision at the top, where it is ignored; put it in hookSpecificOutput");
    return Ok();
  }

  // The halt of SessionStart, and the context of a hook in the background, wait for a later event.
  void NoteWhatEventLacks(const Output& output) {
    const HookEvent& event = *hook_.event;
    if (verdict_.halt && !event.takes_halt && name_ != "SessionStart")
      verdict_.unhonoured.emplace_back("continue");
    if (!verdict_.context.empty() && !event.takes_context && name_ != "PreCompact" &&
        !hook_.in_background)
      verdict_.unhonoured.emplace_back("additionalContext");
    if (output.specific && output.specific->title.is_string() && !event.takes_title())
      verdict_.unhonoured.emplace_back("sessionTitle");
  }

  void NoteUnhonoured(Json& output) {
    verdict_.unhonoured = TakeUnhonoured(output);
    if (!Member(output, "hookSpecificOutput").is_object()) return;
    if (hook_.event->sets_surroundings())
      verdict_.watch_paths = Extract(output["hookSpecificOutput"], "watchPaths");
    if (name_ == "MessageDisplay") {
      const Json shown = Extract(output["hookSpecificOutput"], "displayContent");
      if (shown.is_string()) verdict_.display_content = shown.get<std::string>();
    }
    std::ranges::move(TakeUnhonoured(output["hookSpecificOutput"]),
                      std::back_inserter(verdict_.unhonoured));
  }

  Result<void> ReadSpecific(const Specific& specific) {
    if (name_ == "PermissionRequest" && !specific.decision.is_null()) {
      BOOST_OUTCOME_TRY(ReadApproval(specific.decision));
    }
    if (name_ == "PreToolUse") {
      gave_reason_ = specific.reason.has_value();
      verdict_.decision = specific.verdict;
      if (specific.verdict)
        verdict_.reason = specific.reason.value_or("by the hook " + hook_.Label());
      if (specific.verdict == Decision::kAsk && gave_reason_)
        *verdict_.reason += " [" + hook_.Label() + "]";
      verdict_.updated_input = specific.input;
    }
    if (specific.context && !specific.context->empty())
      verdict_.context.push_back(*specific.context);
    if (specific.first_message) verdict_.context.push_back(*specific.first_message);
    if (specific.title.is_string() && hook_.event->takes_title())
      verdict_.session_title = specific.title.get<std::string>();
    const bool of_mcp = StringMember(event_, "tool").starts_with("mcp__");
    const Json& output =
        specific.output.is_null() && of_mcp ? specific.mcp_output : specific.output;
    if (name_ == "PostToolUse" && !output.is_null()) {
      verdict_.updated_output = Replaced(event_, output);
      if (!verdict_.updated_output)
        Fail("gave an updatedToolOutput that lacks the tool's shape, so it is dropped");
    }
    return Ok();
  }

  // Those that only one kind of event has.
  void ReadOwnMembers(const Specific& specific) {
    if (name_.starts_with("Elicitation")) {
      verdict_.action = specific.action;
      verdict_.content = specific.content;
    }
    if (name_ == "WorktreeCreate") verdict_.worktree_path = specific.worktree_path;
    // Nobody is asked about these, and their input cannot be changed.
    if ((name_ == "PreModelSwitch" || name_ == "PreSkillShellCommand") &&
        (specific.verdict > Decision::kAllow || specific.input))
      Block(specific.reason.value_or("by the hook " + hook_.Label()));
  }

  Result<void> ReadApproval(const Json& decision) {
    const std::string& behavior = StringMember(decision, "behavior");
    if (behavior != "allow" && behavior != "deny")
      return Error{ErrorCode::kInvalidArgument, R"("behavior" must be "allow" or "deny")"};
    verdict_.decision = behavior == "allow" ? Decision::kAllow : Decision::kDeny;
    if (behavior == "deny") {
      verdict_.reason = decision.contains("message") ? StringMember(decision, "message")
                                                     : "by the hook " + hook_.Label();
      if (Member(decision, "interrupt") == true) verdict_.halt = verdict_.reason;
      return Ok();
    }
    if (const Json& input = Member(decision, "updatedInput"); !input.is_null())
      verdict_.updated_input.emplace(input);
    for (const Json& update : Member(decision, "updatedPermissions"))
      verdict_.updated_permissions.push_back(update);
    return Ok();
  }

  // A model's answer, which may stand in a code fence or among words.
  void ReadJudgement() {
    const std::size_t open = std::min(out_.find('{'), out_.size());
    const auto json = ParseJson(out_.substr(open, out_.rfind('}') + 1 - open));
    if (!json || !Member(json.value(), "ok").is_boolean())
      return Fail(R"(got no {"ok": ...} from the model, but: )" + Abbreviate(out_, 200));
    const bool stops = name_ == "Stop" || name_ == "SubagentStop";
    if (json.value()["ok"] == true || hook_.event->blocking == Blocking::kNothing ||
        (stops && hook_.type == "prompt" && Member(json.value(), "impossible") == true))
      return;
    const std::string reason = json.value().contains("reason")
                                   ? StringMember(json.value(), "reason")
                                   : "the hook objected";
    Block(reason);
    if ((name_ == "PreToolUse" || name_ == "PostToolUse") && !hook_.continues_on_block)
      verdict_.halt = reason;
  }

  void Block(std::string message) {
    switch (hook_.event->blocking) {
      case Blocking::kDenies:
        verdict_.decision = Decision::kDeny;
        verdict_.reason = std::move(message);
        break;
      case Blocking::kBlocks:
        verdict_.block = std::move(message);
        break;
      case Blocking::kTellsUser:
        verdict_.notices.push_back(std::move(message));
        break;
      case Blocking::kNothing:
        verdict_.notices.push_back(Concat("a block does nothing on ", name_, ": ", message));
        break;
    }
  }

  void Fail(const std::string& how) {
    verdict_.failure = Concat("the hook [", hook_.Label(), "] in ", hook_.file, " ",
                              execution_.failure ? "failed: " : "", how);
    // On Stop, a block for each failure would only keep the model running.
    if (hook_.on_failure == OnFailure::kAllow || hook_.in_background || name_ == "Stop" ||
        name_ == "SubagentStop")
      return;
    if (hook_.on_failure == OnFailure::kAsk) {
      // The engine asks, once it is told of the failure.
    } else if (name_ == "PermissionRequest") {
      verdict_.decision = Decision::kDeny;
      verdict_.reason = verdict_.failure;
    } else if (hook_.event->blocking == Blocking::kDenies ||
               hook_.event->blocking == Blocking::kBlocks) {
      Block(*verdict_.failure);
    } else {
      return;
    }
    verdict_.failure_course = hook_.on_failure;
  }

  const Hook& hook_;
  const Execution& execution_;
  const Json& event_;
  std::string_view name_;
  std::string out_;
  std::string err_;
  bool gave_reason_ = false;
  Verdict verdict_;
};

void JoinLine(std::optional<std::string>& text, const std::optional<std::string>& more) {
  if (more) text = text ? *text + "\n" + *more : more;
}

}  // namespace

void Verdict::Merge(Verdict later) {
  // The enumerators rise in strength: allow, ask, defer, deny.
  if (later.decision > decision) reason.reset();
  if (later.decision >= decision) JoinLine(reason, later.reason);
  decision = std::max(decision, later.decision);
  JoinLine(block, later.block);
  JoinLine(halt, later.halt);
  if (later.updated_input) updated_input = std::move(later.updated_input);
  if (later.updated_output) updated_output = std::move(later.updated_output);
  if (later.session_title) session_title = std::move(later.session_title);
  if (later.worktree_path) worktree_path = std::move(later.worktree_path);
  if (later.display_content) display_content = std::move(later.display_content);
  if (later.action) {
    action = std::move(later.action);
    content = std::move(later.content);
  }
  std::ranges::move(later.updated_permissions, std::back_inserter(updated_permissions));
  std::ranges::move(later.context, std::back_inserter(context));
}

Verdict Interpret(const Hook& hook, const Execution& execution, const Json& event) {
  return Reader(hook, execution, event).Read();
}

}  // namespace modrail::mods::hooks
