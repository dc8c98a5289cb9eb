#include <algorithm>

#include <modrail/mod.hpp>
#include <modrail/mods/shell.hpp>

using namespace modrail;

static std::optional<ToolOutcome> Guard(const ToolCall& call) {
  const std::string& command = StringMember(call.input, "command");
  const mods::ShellLine line = mods::ParseShell(command);
  const auto forces = [](auto& word) {
    return word.starts_with("--force") || word == "--mirror" || word[0] == '+';
  };
  bool is_doubtful = !line.is_complete && command.find("push") != std::string::npos;
  for (const mods::ShellCommand& c : line.commands) {  // Among its flags, -f brings --force.
    if (c.program != "git" || c.subcommand != "push") continue;
    if (std::ranges::any_of(c.flags, forces) || std::ranges::any_of(c.operands, forces))
      return ToolCall::Deny("no forced pushes");
    is_doubtful = is_doubtful || !c.is_known;
  }
  if (is_doubtful) return ToolCall::Deny("push alone, in plain words");
  return std::nullopt;
}

void Register(Registrar& on, const Json& /*options*/) {
  on.Event<ToolCall>(mods::MatchRules(on, {"Bash(git push *)"}), Guard);
}

MODRAIL_EXPORT_MOD(Register)
