#include "mods/config/hook_checks.hpp"

#include <absl/strings/str_split.h>
#include <unistd.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::mods::config {
namespace {

bool IsOnPath(const Loaded& loaded, const std::string& program) {
  const std::string path =
      loaded.env.contains("PATH") ? loaded.env.at("PATH") : Environment("PATH");
  const std::vector<std::string> folders = absl::StrSplit(path, ':');
  return std::ranges::any_of(folders, [&](const std::string& folder) {
    return access((loaded.root / folder / program).c_str(), X_OK) == 0;
  });
}

// The words of the command, if it is one simple command with nothing left to expand that matters.
std::vector<std::string> WordsOf(const Loaded& loaded, const hooks::Hook& hook) {
  if (hook.arguments) return *hook.arguments;
  static const RE2 bare(R"(\$(CLAUDE_\w+|HOME)\b)");
  std::string text = hook.command;
  RE2::GlobalReplace(&text, bare, R"(${\1})");
  Variables variables = hook.environment;
  variables["HOME"] = loaded.places.home;
  variables.emplace("CLAUDE_PLUGIN_ROOT", "");  // As the shell would have it.
  const auto script = shell::Parse(Expand(text, variables, false));
  std::vector<std::string> words;
  if (!script || script->commands.size() != 1) return words;
  for (const shell::Word& word : script->commands[0].words) {
    if (word.dynamic() || word.pattern) break;
    words.push_back(word.raw.starts_with("~/") ? loaded.places.home.string() + word.text.substr(1)
                                               : word.text);
  }
  return words;
}

}  // namespace

void ReportOtherEvent(const std::string& name, const Node& groups) {
  static const RE2 upstream(
      "Notification|Setup|UserPromptExpansion|MessageDisplay|Task(Created|Completed)|TeammateIdle|"
      "InstructionsLoaded|ConfigChange|CwdChanged|DirectoryAdded|FileChanged|Worktree(Create|"
      "Remove)|"
      "Elicitation(Result)?|(Pre|Post)ModelSwitch");
  static const RE2 sounds_like_a_gate("(?i)pre.*|before.*|permission.*");
  if (RE2::FullMatch(name, upstream))
    return groups.Warn("modrail never raises this event, so its hooks never run");
  if (groups.json().is_string()) return;  // A comment or a description.
  std::vector<std::string_view> names;
  for (const hooks::EventInfo& event : hooks::Events()) names.push_back(event.name);
  const auto meant = NearMiss(name, names);
  const bool guard =
      meant ? hooks::FindEvent(*meant)->gate : RE2::FullMatch(name, sounds_like_a_gate);
  groups.AsGuard(guard).Report(
      Concat("is an unknown event, so its hooks never run; ",
             meant ? "write " + *meant : "see docs/hooks-and-rules.md for the fifteen names"));
}

void CheckToolMatcher(const Loaded& loaded, const hooks::NameMatcher& matcher, const Node& node) {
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
  if (!may_match)
    node.Warn(
        "matches no tool here, so its hooks never run; the tools are Bash, Read, Write, Edit, "
        "Glob, Grep and those of MCP servers");
}

void CheckScript(const Loaded& loaded, const hooks::Hook& hook, const Node& node) {
  static const RE2 interpreter(R"((ba|z)?sh|python[\d.]*|node|bun|deno|tsx|ruby|perl|uvx?|npx)");
  static const RE2 script_name(R"([^-].*\.(sh|py|[mc]?[jt]s|rb|pl))");
  static const RE2 single_quoted(R"(^[^']*('[^']*'[^']*)*'\$\{CLAUDE_\w+\}/)");
  if (!hook.arguments && RE2::PartialMatch(hook.command, single_quoted) &&
      hook.command.find('"') == std::string::npos) {
    return node.Warn("the shell does not expand a variable in single quotes; use double quotes");
  }
  const std::vector<std::string> words = WordsOf(loaded, hook);
  if (words.empty()) return;
  const auto missing = [&](const std::string& file) {
    const bool split =
        !hook.arguments && std::ranges::any_of(hook.environment, [&](const auto& each) {
          return each.second.starts_with(file + " ");
        });
    node.Warn(Concat(
        "the script ", file, " does not exist; ",
        split ? "its path has a space, so put the variable in double quotes" : "mend the path"));
  };
  std::error_code ignored;
  if (words[0].find('/') != std::string::npos) {
    if (!fs::exists(loaded.root / words[0], ignored)) return missing(words[0]);
    if (access((loaded.root / words[0]).c_str(), X_OK) != 0)
      return node.Warn("the script " + words[0] + " is not executable; chmod +x it");
  } else if ((hook.arguments || RE2::FullMatch(words[0], interpreter) ||
              RE2::FullMatch(words[0], script_name)) &&
             !IsOnPath(loaded, words[0])) {
    return node.Warn("the program " + words[0] + " is not on PATH; install it, or give its path");
  }
  if (!RE2::FullMatch(fs::path(words[0]).filename().string(), interpreter)) return;
  const auto script = std::find_if(words.begin() + 1, words.end(), [&](const std::string& word) {
    return word == "-c" || word == "-e" || word.starts_with('/') ||
           RE2::FullMatch(word, script_name);
  });
  if (script != words.end() && !script->starts_with('-') &&
      !fs::exists(loaded.root / *script, ignored))
    missing(*script);
}

}  // namespace modrail::mods::config
