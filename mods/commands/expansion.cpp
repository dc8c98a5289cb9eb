#include "mods/commands/expansion.hpp"

#include <absl/strings/ascii.h>

#include <re2/re2.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "mods/commands/arguments.hpp"
#include "mods/common/conversation_id.hpp"
#include "mods/common/workplace.hpp"
#include "platform/files.hpp"

namespace modrail::mods::commands {
namespace {

const RE2& ShellCall() {
  static const RE2 pattern(R"((?s)(|.*?\s)(?:!`([^`\n]+)`|```![ \t]*\n(.*?)\s*```))");
  return pattern;
}

std::string Heading(const SessionInfo& session, const SlashCommand& command) {
  if (!command.is_skill()) return "";
  if (IsOutOfReach(session, command))
    return Concat("The files of the skill ", command.FullName(),
                  " are not in your environment. To read one, call Skill with `file`.\n\n");
  // Mods find the skills in a conversation by this label.
  return Concat("Base directory for this skill: ", FolderThere(session, command), "\n\n");
}

Task<ToolOutcome> RunShellCall(Host& host, const SlashCommand& command, Json input,
                               Starter starter) {
  const PreSkillShellCommand event{
      "Bash",         "shell_" + ShortDigest({command.file, DumpJson(input)}),
      input,          command.FullName(),
      command.source, starter == Starter::kUser ? "user" : "claude"};
  std::optional<std::string> forbidden = (co_await host.Announce(event)).block;
  // The handlers of this mod do not see its own calls.
  if (!forbidden)
    forbidden = co_await WhyForbidden(host, command, {"Bash", "", input, false, host.cwd()});
  if (forbidden) co_return ToolCall::Deny(*forbidden);
  co_return co_await host.CallTool("Bash", input);
}

}  // namespace

std::string FolderThere(const SessionInfo& session, const SlashCommand& command) {
  const std::filesystem::path folder = std::filesystem::path(command.file).parent_path();
  const auto workplace = Workplace::Of(session);
  if (IsWithin(folder, session.root))
    return workplace->RootFor(session) / folder.lexically_relative(session.root);
  // The sandbox shows where a link leads, and hides the folder that has the link.
  return workplace->kind == environments::kSandbox ? RealPath(folder) : folder;
}

bool CallsShell(const std::string& body) {
  re2::StringPiece rest(body);
  return RE2::Consume(&rest, ShellCall());
}

std::vector<std::string> ShellCallsOf(const std::string& body) {
  std::vector<std::string> calls;
  re2::StringPiece rest(body);
  for (std::string before, line, block; RE2::Consume(&rest, ShellCall(), &before, &line, &block);)
    calls.push_back(line + block);
  return calls;
}

bool IsOutOfReach(const SessionInfo& session, const SlashCommand& skill) {
  const auto workplace = Workplace::Of(session);
  if (!skill.is_skill() || workplace->is_local()) return false;
  const bool is_projects = IsWithin(skill.folder, session.root);
  // A principal works in a folder of their own, which is no copy of the project.
  if (workplace->kind == environments::kSandbox)
    return is_projects && RealPath(workplace->RootFor(session)) != RealPath(session.root);
  return workplace->kind == "ssh" || !is_projects || !session.principal.empty();
}

Task<std::optional<std::string>> WhyForbidden(Host& host, const SlashCommand& command,
                                              const ToolCheck& call) {
  if (!command.limits) co_return std::nullopt;
  const auto workplace = Workplace::Of(host.session());
  const rules::Policy policy = Placed(*command.limits, workplace->layout);
  const auto files = co_await workplace->Look(host, call, policy);
  if (!files) co_return "its paths could not be looked up: " + files.error().message;
  co_return policy.Forbids(call, files.value());
}

Task<Result<Expansion>> Expanded(Host& host, const SlashCommand& command, std::string arguments,
                                 Starter starter) {
  Filler filler(command.body, command.argument_names, std::move(arguments),
                {{"CLAUDE_PROJECT_DIR", Workplace::Of(host.session())->RootFor(host.session())},
                 {"CLAUDE_SKILL_DIR", FolderThere(host.session(), command)},
                 {"CLAUDE_SESSION_ID", ConversationId(host, host.session().id)}});
  std::string text;
  std::string written;
  re2::StringPiece rest(command.body);
  for (std::string before, line, block; RE2::Consume(&rest, ShellCall(), &before, &line, &block);) {
    line += block;
    before = filler.Fill(before, false);
    text += before;
    written += before;
    if (!command.runs_shell) {
      text += "[not run: the settings forbid shell calls in commands]";
      continue;
    }
    const Json input{{"command", filler.Fill(line, true)}};
    const ToolOutcome outcome = co_await RunShellCall(host, command, input, starter);
    if (!outcome.ok())
      co_return Error{ErrorCode::kRefused, Concat("/", command.name, " could not run `", line,
                                                  "`: ", outcome.deny.value_or(outcome.text()))};
    text += std::string(absl::StripTrailingAsciiWhitespace(outcome.text()));
  }
  const std::string end = filler.Fill({rest.data(), rest.size()}, false);
  text = std::string(absl::StripAsciiWhitespace(text + end)) + filler.Unused();
  co_return Expansion{text.empty() ? text : Heading(host.session(), command) + text,
                      written + end + filler.Unused()};
}

}  // namespace modrail::mods::commands
