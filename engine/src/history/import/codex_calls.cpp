#include "engine/src/history/import/codex_calls.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include <cmath>

#include <re2/re2.h>

#include "engine/src/history/import/codex_patch.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

std::string ShellWordOf(const Json& word) {
  static const RE2 plain(R"([\w@%+=:,./-]+)");
  std::string text = word.is_string() ? word.get<std::string>() : DumpJson(word);
  if (RE2::FullMatch(text, plain)) return text;
  return "'" + absl::StrReplaceAll(text, {{"'", R"('\'')"}}) + "'";
}

// Codex wraps each script in a shell, which Bash does by itself.
std::string ScriptOfCommand(const Json& command) {
  static const RE2 shell(R"((\S*/)?(ba|z|da)?sh -l?c)");
  if (!command.is_array()) return TextOfParts(command);
  if (command.size() == 3 && command[2].is_string() &&
      RE2::FullMatch(ShellWordOf(command[0]) + " " + ShellWordOf(command[1]), shell))
    return command[2];
  std::string script;
  for (const Json& word : command) script += (script.empty() ? "" : " ") + ShellWordOf(word);
  return script;
}

// Codex does not run a command that only applies a patch, but applies that itself.
CodexCall CallOfCommand(const Json& arguments, const std::string& folder) {
  static const RE2 begins(R"(\s*(?:cd\s+['"]?([^'"&]+?)['"]?\s*&&\s*)?apply_?patch\s)");
  static const RE2 ends(R"(\n\*\*\* End Patch\s*['"]?\w*\s*$)");
  const Json& command = Member(arguments, arguments.contains("cmd") ? "cmd" : "command");
  const std::string script = ScriptOfCommand(command);
  CodexCall call{.folder = folder};
  std::string within;
  if (re2::StringPiece rest(script); RE2::Consume(&rest, begins, &within)) {
    const bool is_word = command.is_array() && command.size() == 2 && command[1].is_string();
    call.uses =
        CallsOfPatch(is_word ? command[1].get<std::string>() : script, PathFrom(folder, within));
    call.is_patch = !call.uses.empty() && RE2::PartialMatch(script, ends);
  }
  if (call.is_patch) return call;
  Json input{{"command", script}};
  if (Member(arguments, "timeout_ms").is_number()) input["timeout"] = arguments["timeout_ms"];
  if (Member(arguments, "justification").is_string())
    input["description"] = arguments["justification"];
  if (Member(arguments, "with_escalated_permissions") == true ||
      Member(arguments, "sandbox_permissions") == "require_escalated")
    input["dangerouslyDisableSandbox"] = true;
  call.uses.insert(call.uses.begin(), {"", "Bash", std::move(input)});
  return call;
}

// Some tools take JSON, and others free text.
Json ArgumentsOfItem(const Json& item) {
  if (Member(item, "action").is_object()) return item["action"];
  const Json& given = Member(item, item.contains("arguments") ? "arguments" : "input");
  if (!given.is_string()) return given.is_object() ? given : Json::object();
  auto parsed = ParseJson(given.get_ref<const std::string&>());
  return parsed && parsed.value().is_object() ? std::move(parsed).value() : Json{{"input", given}};
}

ToolUse RenamedCodexCall(const Json& item, Json arguments, const std::string& cwd) {
  const std::string& name = StringMember(item, "name");
  const auto path = [&](const char* key) { return PathFrom(cwd, StringMember(arguments, key)); };
  if (name == "view_image") return {"", "Read", {{"file_path", path("path")}}};
  if (name == "list_dir") return {"", "Glob", {{"pattern", "*"}, {"path", path("dir_path")}}};
  if (name == "read_file") arguments["file_path"] = path("file_path");
  if (name == "read_file") return {"", "Read", std::move(arguments)};
  if (name == "grep_files" && arguments.contains("path")) arguments["path"] = path("path");
  if (name == "grep_files") return {"", "Grep", std::move(arguments)};
  if (name == "spawn_agent") arguments["prompt"] = std::string(StringMember(arguments, "message"));
  if (name == "spawn_agent") return {"", "Agent", std::move(arguments)};
  const std::string& group = StringMember(item, "namespace");
  if (!group.starts_with("mcp__")) return {"", name, std::move(arguments)};
  return {"", Concat(group, group.ends_with("__") ? "" : "__", name), std::move(arguments)};
}

std::string FolderOfUrl(const std::string& url) {
  constexpr std::string_view kScheme = "file://";
  if (!url.starts_with(kScheme)) return url;
  std::string path;
  for (std::size_t at = kScheme.size(); at < url.size(); ++at) {
    const bool is_escape = url[at] == '%' && at + 2 < url.size();
    path += is_escape ? absl::HexStringToBytes(url.substr(at + 1, 2)) : url.substr(at, 1);
    at += is_escape ? 2 : 0;
  }
  return ValidUtf8(std::move(path));
}

CallResult ResultOfExit(std::int64_t code, const std::string& output, double seconds = 0) {
  constexpr double kCredibleSecondsMax = 1e7;
  CallResult call{"", code != 0
                          ? ToolResult::Failure(Concat("Exit code ", code, "\n", output))
                          : ToolResult::Success(output, {{"stdout", output}, {"stderr", ""}})};
  if (seconds > 0 && seconds < kCredibleSecondsMax) call.duration_ms = std::llround(seconds * 1000);
  return call;
}

// What ran is told as JSON in older versions, and under a header in newer ones.
std::optional<CallResult> ResultOfWhatRan(const std::string& text) {
  static const RE2 header(R"((?:Chunk ID|Wall time|Exit code): .*\n(?:.*\n){0,4}?Output:\n?)");
  static const RE2 status(R"((?:Exit code:|Process exited with code) (-?\d+))");
  static const RE2 wall_time(R"(Wall time: ([\d.]+) seconds)");
  if (text.starts_with('{')) {
    const auto json = ParseJson(text);
    if (!json) return std::nullopt;
    const Json& code = Member(Member(json.value(), "metadata"), "exit_code");
    if (!code.is_number_integer()) return std::nullopt;
    const Json& seconds = Member(Member(json.value(), "metadata"), "duration_seconds");
    return ResultOfExit(code, StringMember(json.value(), "output"),
                        seconds.is_number() ? seconds.get<double>() : 0);
  }
  re2::StringPiece rest(text);
  if (!RE2::Consume(&rest, header)) return std::nullopt;
  double seconds = 0;
  RE2::PartialMatch(text.substr(0, text.size() - rest.size()), wall_time, &seconds);
  std::int64_t code = 0;
  // A patch that came as a command has the patch's header within the command's.
  if (!RE2::PartialMatch(text.substr(0, text.size() - rest.size()), status, &code) &&
      rest.starts_with("Exit code: ")) {
    RE2::PartialMatch(rest, status, &code);
    RE2::Consume(&rest, header);
  }
  return ResultOfExit(code, std::string(rest.data(), rest.size()), seconds);
}

std::optional<DenialSource> CodexRefusal(std::string_view text) {
  if (BeginsWithAny(text, {"Command blocked by PreToolUse", "Tool call blocked by PreToolUse"}))
    return DenialSource::kPreToolUse;
  if (BeginsWithAny(text, {"patch rejected:", "rejected by configuration", "approval policy is",
                           "This action was rejected", "automatic approval review denied"}))
    return DenialSource::kToolCheck;
  if (BeginsWithAny(text, {"exec command rejected", "patch rejected by", "rejected by user",
                           "approval request failed", "user rejected MCP", "user cancelled MCP"}))
    return DenialSource::kApproval;
  const std::string_view line = text.substr(0, text.find('\n'));
  const bool is_wrapped = line.starts_with("exec_command failed");
  if (is_wrapped && HoldsAny(text, {"rejected by user", "approval request failed"}))
    return DenialSource::kApproval;
  if ((is_wrapped || line.starts_with('`')) &&
      HoldsAny(line, {"` rejected: ", "rejected by configuration", "This action was rejected",
                      "approval required by policy"}))
    return DenialSource::kToolCheck;
  return std::nullopt;
}

}  // namespace

CodexCall CodexCallOfItem(const Json& item, const std::string& cwd) {
  const std::string& name = StringMember(item, "name");
  Json arguments = ArgumentsOfItem(item);
  const std::string folder = PathFrom(
      cwd, StringMember(arguments, item.contains("action") ? "working_directory" : "workdir"));
  if (StringMember(item, "type") == "local_shell_call" || name == "shell" ||
      name == "shell_command" || name == "exec_command" || name == "container.exec")
    return CallOfCommand(arguments, folder);
  if (name == "apply_patch") {
    std::vector<ToolUse> uses = CallsOfPatch(StringMember(arguments, "input"), cwd);
    if (uses.empty()) uses.push_back({"", name, std::move(arguments)});
    return {std::move(uses), cwd, true};
  }
  return {{RenamedCodexCall(item, std::move(arguments), cwd)}, cwd};
}

CallResult CodexResultOfOutput(const Json& output, bool is_patch) {
  const std::string text = TextOfParts(output.contains("content") ? output["content"] : output);
  if (auto ran = ResultOfWhatRan(text)) return std::move(*ran);
  CallResult call{"", ToolResult::Failure(text), CodexRefusal(text)};
  if (call.refused_at ||
      BeginsWithAny(text, {"failed in sandbox", "execution error", "failed to parse function",
                           "unsupported call", "unsupported custom tool call", "Script failed",
                           "apply_patch verification failed", "write_stdin failed"}))
    return call;
  // An abort also ends a call that waits for approval.
  call.may_be_refused = BeginsWithAny(text, {"aborted", "exec_command failed"}) ||
                        (is_patch && !BeginsWithAny(text, {"Success", "Done"}));
  call.result.is_error = call.may_be_refused || Member(output, "success") == false;
  return call;
}

CodexProcess CodexProcessOfOutput(const Json& output) {
  static const RE2 running(R"((?m)^Process running with session ID (\d+))");
  static const RE2 exited(R"((?m)^Process exited with code (-?\d+))");
  const std::string text = TextOfParts(output.contains("content") ? output["content"] : output);
  const std::string header = text.substr(0, text.find("Output:"));
  CodexProcess process;
  if (!BeginsWithAny(header, {"Chunk ID: ", "Wall time: ", "Process "})) return process;
  RE2::PartialMatch(header, running, &process.running_as);
  RE2::PartialMatch(header, exited, &process.exit_code);
  return process;
}

CodexCall CodexCallOfEvent(const Json& event, const std::string& cwd) {
  const std::string& type = StringMember(event, "type");
  if (type == "FileChange" || type == "patch_apply_end")
    return {CallsOfChanges(Member(event, "changes"), cwd), cwd, true};
  if (type == "McpToolCall" || type == "mcp_tool_call_end") {
    const Json& call = event.contains("invocation") ? event["invocation"] : event;
    const std::string name =
        Concat("mcp__", StringMember(call, "server"), "__", StringMember(call, "tool"));
    return {{{"", name, ArgumentsOfItem(call)}}, cwd};
  }
  if ((type != "CommandExecution" && type != "exec_command_end") ||
      StringMember(event, "source") == "user_shell")
    return {};
  return CallOfCommand(event, PathFrom(cwd, FolderOfUrl(StringMember(event, "cwd"))));
}

CallResult CodexResultOfEvent(const Json& event) {
  const std::string& status = StringMember(event, "status");
  const Json& result = Member(event, "result");
  const Json& answer = result.contains("Ok") ? result["Ok"] : result;
  const std::string text =
      event.contains("aggregated_output")
          ? StringMember(event, "aggregated_output")
          : Concat(StringMember(event, "stdout"), StringMember(event, "stderr"),
                   TextOfParts(Member(answer, "content")), StringMember(result, "Err"));
  if (status == "declined")
    return {"", ToolResult::Failure(text), CodexRefusal(text).value_or(DenialSource::kApproval)};
  if (Member(event, "exit_code").is_number_integer()) return ResultOfExit(event["exit_code"], text);
  if (status != "failed" && Member(event, "success") != false && !result.contains("Err") &&
      Member(answer, "isError") != true)
    return {"", ToolResult::Success(text)};
  // A command that has no exit code never started.
  return {"", ToolResult::Failure(text), std::nullopt, event.contains("command")};
}

}  // namespace modrail::engine
