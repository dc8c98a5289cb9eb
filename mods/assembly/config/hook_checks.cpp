#include "mods/assembly/config/hook_checks.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::mods::config {

void ReportOtherEvent(const std::string& name, const Node& groups) {
  static const RE2 upstream("Setup|TeammateIdle|DirectoryAdded");
  static const RE2 sounds_like_a_gate("(?i)pre.*|before.*|permission.*");
  if (RE2::FullMatch(name, upstream))
    return groups.Warn("modrail never raises this event, so its hooks never run");
  if (groups.json().is_string()) return;  // A comment or a description.
  std::vector<std::string_view> names;
  for (const HookEvent& event : HookEvents()) names.push_back(event.name);
  const auto meant = NearMiss(name, names);
  const bool guard = meant ? FindHookEvent(*meant)->gate : RE2::FullMatch(name, sounds_like_a_gate);
  groups.AsGuard(guard).Report(
      Concat("is an unknown event, so its hooks never run; ",
             meant ? "write " + *meant : "see docs/hooks-and-rules.md for the names"));
}

bool LacksTool(const std::string& name) {
  return !name.empty() && absl::ascii_isupper(name[0]) && !name.ends_with('*') && name != "Task" &&
         std::ranges::count(BuiltinTools(), name) == 0;
}

void NoteLackingTools(Loaded& loaded, const std::vector<std::string>& names,
                      const std::string& file, const std::string& place) {
  for (const std::string& name : names) {
    if (LacksTool(name))
      loaded.switched_off.push_back(
          {"unused", Concat(place, ": the tool ", name, ", which modrail lacks"), file});
  }
}

void CheckToolMatcher(Loaded& loaded, const NameMatcher& matcher, const Node& node) {
  static const RE2 rule_form(R"((\w+)[(:].*)");
  const std::string& text = matcher.text();
  std::string tool;
  if (RE2::FullMatch(text, rule_form, &tool) && std::ranges::count(BuiltinTools(), tool) != 0 &&
      !matcher.Matches(tool)) {
    return node.Report(
        Concat("matches no tool: it is tested against the tool's name alone; write \"", tool,
               R"(", and put the rule in "if")"));
  }
  bool may_match = std::ranges::any_of(
      BuiltinTools(), [&](std::string_view name) { return matcher.Matches(name); });
  for (const std::string& name : matcher.names()) {
    if (const auto meant = MisspeltTool(name); meant && !matcher.Matches(*meant)) {
      return node.Report(Concat("\"", name, "\" matches no tool; write ", *meant));
    }
    if (name.starts_with("mcp__") && name.find("__", 5) == std::string::npos) {
      const bool served = std::ranges::any_of(
          loaded.servers, [&](const mcp::Server& each) { return name == "mcp__" + each.name; });
      const std::string message =
          Concat("\"", name, "\" matches no tool; for a server's tools write ", name, "__.*");
      return served ? node.Report(message) : node.Warn(message);
    }
  }
  // A server's tools are known only once it runs.
  may_match = may_match || (!loaded.servers.empty() &&
                            (matcher.names().empty() || text.find("mcp__") != std::string::npos));
  if (may_match) return NoteLackingTools(loaded, matcher.names(), node.file(), node.path());
  node.Warn(Concat("\"", text, "\" matches no tool here, so its hooks never run; the tools are ",
                   absl::StrJoin(BuiltinTools(), ", ", absl::StreamFormatter()),
                   " and those of MCP servers"));
}

}  // namespace modrail::mods::config
