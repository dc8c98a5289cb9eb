// Which commands leave the sandbox, and what it takes to get more from it.

#include <absl/strings/str_join.h>

#include <algorithm>

#include "modrail/base/text.hpp"
#include "rules/policy.hpp"
#include "rules/programs.hpp"

namespace modrail::rules {
namespace {

// Anything more would let an excluded command bring a payload of the model's outside.
bool IsPlain(const shell::SimpleCommand& command) {
  const auto is_harmless = [](const shell::Assignment& each) {
    return IsHarmlessVariable(each.name, true);
  };
  const auto discards = [](const shell::Redirect& each) { return each.target.text == "/dev/null"; };
  return std::ranges::all_of(command.assigned, is_harmless) &&
         std::ranges::all_of(command.redirects, discards);
}

std::optional<ToolCheck::Answer> JudgeMoreHosts(const HostRules& rules, const Json& entries) {
  std::vector<std::string> unlisted;
  for (const Json& entry : entries) {
    const std::string text = entry.is_string() ? entry.get<std::string>() : entry.dump();
    const auto wanted = ParseHost(text);
    if (!wanted ||
        wanted->host.find('*', wanted->host.starts_with("*.") ? 1 : 0) != std::string::npos)
      return ToolCheck::Deny(
          Concat(Abbreviate(text, 100), " is no host's name, such as example.com"));
    if (ListsHost(rules.denied, *wanted))
      return ToolCheck::Deny(Concat("the sandbox's settings deny the host ", text));
    if (!ListsHost(rules.allowed, *wanted)) unlisted.push_back(text);
  }
  if (unlisted.empty()) return std::nullopt;
  const std::string hosts = absl::StrJoin(unlisted, ", ");
  return rules.is_closed
             ? ToolCheck::Deny(
                   Concat("the sandbox's settings allow only their own hosts, and not ", hosts))
             : ToolCheck::Ask(Concat("it would let the session's commands reach ", hosts));
}

}  // namespace

bool Containment::Excludes(const Json& input) const {
  if (excluded.empty()) return false;
  const auto script = shell::Parse(StringMember(input, "command"));
  if (!script || script->evaluates) return false;
  bool is_any_excluded = false;
  for (const shell::SimpleCommand& command : script->commands) {
    if (!IsPlain(command)) return false;
    if (!command.words.empty() && command.words[0].text == "cd") continue;
    is_any_excluded =
        !command.words.empty() && std::ranges::any_of(excluded, [&](const Rule& rule) {
          return rule.is_bare() || rule.MatchesCommand(command.words) == Match::kYes;
        });
    if (!is_any_excluded) return false;
  }
  return is_any_excluded;
}

std::optional<ToolCheck::Answer> Containment::JudgeEscalation(const Json& input) const {
  auto on_hosts = JudgeMoreHosts(hosts, Member(input, kMoreHostsKey));
  if (Member(input, kLeaveSandboxKey) != true || Excludes(input) ||
      (on_hosts && on_hosts->decision == Decision::kDeny))
    return on_hosts;
  if (!may_be_left) return ToolCheck::Deny("the settings let no command run outside the sandbox");
  return ToolCheck::Ask(
      Concat("it would run outside the sandbox", on_hosts ? ", and " + *on_hosts->reason : ""));
}

}  // namespace modrail::rules
