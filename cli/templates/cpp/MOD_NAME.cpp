#include <algorithm>

#include <modrail/mod.hpp>
#include <modrail/mods/shell.hpp>

using namespace modrail;

static bool IsForcedPush(const mods::ShellCommand& c) {  // Among its flags, -f brings --force.
  const auto forces = [](auto& word) { return word.starts_with("--force") || word[0] == '+'; };
  return c.program == "git" && c.subcommand == "push" &&
         (std::ranges::any_of(c.flags, forces) || std::ranges::any_of(c.operands, forces));
}

static std::optional<ToolOutcome> Guard(const ToolCall& call) {
  const std::string& command = StringMember(call.input, "command");
  const mods::ShellLine line = mods::ParseShell(command);
  if (std::ranges::any_of(line.commands, IsForcedPush)) return ToolCall::Deny("no forced pushes");
  if (line.is_known || command.find("push") == std::string::npos) return std::nullopt;
  return ToolCall::Deny("push alone, in plain words");
}

void Register(Registrar& on, const Json& /*options*/) {
  on.Event<ToolCall>(mods::MatchRules(on, {"Bash(git push *)"}), Guard);
}

MODRAIL_EXPORT_MOD(Register)
