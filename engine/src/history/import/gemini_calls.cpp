#include "engine/src/history/import/gemini_calls.hpp"

#include <re2/re2.h>

namespace modrail::engine {
namespace {

struct GeminiTool {
  std::string_view name;
  std::string_view ours;
};

constexpr auto kGeminiTools = std::to_array<GeminiTool>({{"run_shell_command", "Bash"},
                                                         {"read_file", "Read"},
                                                         {"write_file", "Write"},
                                                         {"replace", "Edit"},
                                                         {"glob", "Glob"},
                                                         {"list_directory", "Glob"},
                                                         {"grep_search", "Grep"},
                                                         {"search_file_content", "Grep"},
                                                         {"google_web_search", "WebSearch"},
                                                         {"web_fetch", "WebFetch"},
                                                         {"invoke_agent", "Agent"}});

// Fields that modrail's tool lacks keep their names.
constexpr auto kGeminiFields = std::to_array<GeminiTool>({{"absolute_path", "file_path"},
                                                          {"allow_multiple", "replace_all"},
                                                          {"agent_name", "subagent_type"},
                                                          {"dir_path", "path"},
                                                          {"include_pattern", "glob"},
                                                          {"is_background", "run_in_background"},
                                                          {"start_line", "offset"}});

Json GeminiInput(const Json& arguments, const std::string& root) {
  Json input = Json::object();
  for (const auto& [name, value] : arguments.items()) {
    const auto* renamed = std::ranges::find(kGeminiFields, name, &GeminiTool::name);
    input[renamed == kGeminiFields.end() ? name : std::string(renamed->ours)] = value;
  }
  for (const char* key : {"file_path", "path"}) {
    if (Member(input, key).is_string()) input[key] = PathFrom(root, input[key]);
  }
  return input;
}

std::optional<DenialSource> GeminiRefusal(std::string_view text) {
  if (BeginsWithAny(text, {"Tool execution blocked", "Agent execution stopped by hook"}))
    return DenialSource::kPreToolUse;
  if (BeginsWithAny(text, {"Tool execution denied by policy", "Path not in workspace",
                           "Command rejected because", "Command substitution"}) ||
      (text.starts_with("Tool execution for") && HoldsAny(text, {"denied by policy"})))
    return DenialSource::kToolCheck;
  if (BeginsWithAny(text, {"[Operation Cancelled]", "Tool execution for", "User denied"}) &&
      HoldsAny(text, {"User denied", "did not allow", "requires user confirmation"}))
    return DenialSource::kApproval;
  return std::nullopt;
}

// A command that fails is a success to Gemini CLI, which only notes how it ended below the output.
bool TellsOfFailedCommand(const std::string& text) {
  static const RE2 ending(R"((?:^|\n)(?:Exit Code: -?[1-9]\d*|Signal: (?:[1-9]\d*|SIG\w+)))"
                          R"((?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*)"
                          R"((?:\n</untrusted_context>)?\s*$)");
  return RE2::PartialMatch(text, ending) ||
         HoldsAny(text.substr(0, 100), {"Command was automatically cancelled"});
}

}  // namespace

ToolUse GeminiCall(const Json& call, const std::string& root) {
  const std::string& name = StringMember(call, "name");
  const Json arguments = Member(call, "args").is_object() ? call["args"] : Json::object();
  const auto* tool = std::ranges::find(kGeminiTools, name, &GeminiTool::name);
  if (tool == kGeminiTools.end()) return {"", name, arguments};
  Json input = GeminiInput(arguments, root);
  if (name == "list_directory") input["pattern"] = "*";
  if (tool->ours == "Bash") input.erase("path");
  return {"", std::string(tool->ours), std::move(input)};
}

std::string GeminiCallFolder(const Json& call, const std::string& root) {
  if (StringMember(call, "name") != "run_shell_command") return root;
  const Json& arguments = Member(call, "args");
  return PathFrom(
      root.empty() ? "/" : root,
      StringMember(arguments, arguments.contains("dir_path") ? "dir_path" : "directory"));
}

std::optional<CallResult> GeminiResult(const Json& call) {
  const std::string& status = StringMember(call, "status");
  if (status != "success" && status != "error" && status != "cancelled") return std::nullopt;
  std::string text = TextOfParts(Member(call, "result"));
  for (const Json& part : Member(call, "result")) {
    const Json& response = Member(Member(part, "functionResponse"), "response");
    text += StringMember(response, "output") + StringMember(response, "error");
  }
  if (text.empty()) text = StringMember(call, "resultDisplay");
  const bool is_command = StringMember(call, "name") == "run_shell_command";
  if (status == "success" && !(is_command && TellsOfFailedCommand(text)))
    return CallResult{"", ToolResult::Success(text)};
  CallResult result{"", ToolResult::Failure(text)};
  if (status != "success") result.refused_at = GeminiRefusal(text);
  // A person cancels a call that runs and one that waits for approval alike.
  result.may_be_refused = status == "cancelled" && !result.refused_at;
  return result;
}

}  // namespace modrail::engine
