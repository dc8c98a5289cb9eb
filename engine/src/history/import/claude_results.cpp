// Newer versions of Claude Code note each decision in fields. Older ones have only the words of the
// result, and a hook or a person that refuses may choose those freely.

#include "engine/src/history/import/claude_results.hpp"

namespace modrail::engine {
namespace {

constexpr std::string_view kToolErrorTag = "<tool_use_error>";

std::optional<DenialSource> RefusalInWords(std::string_view text) {
  for (const std::string_view wrapper : {kToolErrorTag, std::string_view("Error: ")}) {
    if (text.starts_with(wrapper)) text.remove_prefix(wrapper.size());
  }
  text = text.substr(0, text.find('\n'));
  if (BeginsWithAny(text, {"PreToolUse:", "Hook PreToolUse", "Blocked by hook",
                           "Permission denied by hook", "Execution stopped by PreToolUse hook"}) ||
      HoldsAny(text, {" operation blocked by hook"}))
    return DenialSource::kPreToolUse;
  if (BeginsWithAny(text,
                    {"Permission to ", "Permission for this action", "Permission denied by",
                     "File is in a directory that is denied", "File is covered by a Read deny"}) ||
      HoldsAny(text, {" was blocked. For security"}))
    return DenialSource::kToolCheck;
  if (BeginsWithAny(
          text,
          {"This command requires approval", "This Bash command contains multiple operations",
           "Claude requested permissions to", "The user doesn't want to", "Permission for this",
           "[Request interrupted by user for tool use", "The call was refused"}))
    return DenialSource::kApproval;
  return std::nullopt;
}

bool IsWordedAsFailure(std::string_view text) {
  return BeginsWithAny(
      text, {kToolErrorTag, "Exit code ", "Command timed out", "Command was aborted",
             "File does not exist", "File content (", "File has been ", "String to replace not",
             "EISDIR:", "ENOENT:", "EACCES:", "ENOTDIR:", "MCP error ", "Request failed with"});
}

DenialSource SourceOfRejection(const Json& line) {
  const Json& decision = Member(line, "permissionDecision");
  const std::string& reason = StringMember(decision, "reasonType");
  if (StringMember(decision, "source") == "hook") return DenialSource::kPreToolUse;
  if (StringMember(line, "toolDenialKind") == "user-rejected") return DenialSource::kApproval;
  const bool by_person = StringMember(decision, "source").starts_with("user") && reason != "rule";
  return by_person || reason == "permissionPromptTool" ? DenialSource::kApproval
                                                       : DenialSource::kToolCheck;
}

void JudgeClaudeError(const Json& line, CallResult& call) {
  const std::string& decision = StringMember(Member(line, "permissionDecision"), "decision");
  if (decision == "accept" || StringMember(line, "toolCallEnded") == "stopped_during_run") return;
  const std::string text = call.result.text();
  call.refused_at = decision == "reject" ? SourceOfRejection(line) : RefusalInWords(text);
  if (!call.refused_at && !StringMember(line, "toolDenialKind").empty())
    call.refused_at = SourceOfRejection(line);
  call.may_be_refused = !call.refused_at && !IsWordedAsFailure(text);
}

}  // namespace

CallResult ClaudeResult(const Json& line, const Json& block) {
  const Json& content = Member(block, "content");
  CallResult call{StringMember(block, "tool_use_id"),
                  {{Text{TextOfParts(content)}},
                   Member(block, "is_error") == true,
                   Member(line, "toolUseResult")}};
  for (const Json& part : content) {
    const Json& source = Member(part, "source");
    if (StringMember(part, "type") == "image")
      call.result.content.emplace_back(
          Image{StringMember(source, "media_type"), StringMember(source, "data")});
  }
  if (call.result.is_error) JudgeClaudeError(line, call);
  return call;
}

}  // namespace modrail::engine
