#include <algorithm>

#include <modrail/mod.hpp>
#include <modrail/mods/shell.hpp>

using namespace modrail;

static std::optional<ToolOutcome> Guard(const ToolCall& call) {
  const std::string& command = StringMember(call.input, "command");
  const mods::ShellLine line = mods::ParseShell(command);
  const auto forces = [](auto& word) { return word.starts_with("--force") || word[0] == '+'; };
  bool may_push = command.find("push") != std::string::npos;
  for (const mods::ShellCommand& c : line.commands) {  // Among its flags, -f brings --force.
    if (c.program != "git" || c.subcommand != "push") continue;
    if (std::ranges::any_of(c.flags, forces) || std::ranges::any_of(c.operands, forces))
      return ToolCall::Deny("no forced pushes");
    may_push = true;
  }
  if (may_push && !line.is_known) return ToolCall::Deny("push alone, in plain words");
  return std::nullopt;
}

void Register(Registrar& on, const Json& /*options*/) {
  on.Event<ToolCall>(mods::MatchRules(on, {"Bash(git push *)"}), Guard);
}

MODRAIL_EXPORT_MOD(Register)
