#include <absl/strings/str_format.h>

#include <set>

#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "mods/assembly/config/hook_checks.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods::config {
namespace {

using hooks::Hook;

constexpr double kTimeoutMaxSeconds = 1e7;

// Reads the `hooks` objects of settings files, or of one plugin.
class HookReader {
 public:
  HookReader(Loaded& loaded, const Plugin* plugin) : loaded_(loaded), plugin_(plugin) {}

  // With `agent_type`, the hooks are those of that type of subagent alone.
  void ReadEvents(const Node& events, const fs::path& origin, const std::string& agent_type = "") {
    origin_ = origin;
    agent_type_ = agent_type;
    for (const auto& [name, groups] : events.AsGuard().Members()) {
      const HookEvent* event =
          FindHookEvent(name == "Stop" && !agent_type.empty() ? "SubagentStop" : name);
      if (event == nullptr) {
        ReportOtherEvent(name, groups);
        continue;
      }
      for (const Node& group : groups.AsGuard(event->gate).Elements()) ReadGroup(*event, group);
    }
  }

 private:
  void ReadGroup(const HookEvent& event, const Node& group) {
    if (!group["hooks"])
      return group.Report(
          R"(needs a list of handlers: {"matcher": "...", "hooks": [{"type": "command", ...}]})");
    const auto text = group["matcher"].String();
    if (group["matcher"] && !text) return;
    auto matcher = NameMatcher::Compile(event.matched.empty() ? "" : text.value_or(""));
    if (!matcher) return group["matcher"].Report(matcher.error().message);
    if (event.matched == "tool") CheckToolMatcher(loaded_, matcher.value(), group["matcher"]);
    for (const Node& entry : group["hooks"].Elements()) {
      Hook hook{.event = &event,
                .matcher = matcher.value(),
                .file = entry.file(),
                .agent_type = agent_type_};
      if (!ReadHandler(entry, hook)) continue;
      if (hook.type == "command") CheckScript(loaded_, hook, entry["command"]);
      Json identity = entry.json();
      for (const char* key : {"timeout", "statusMessage", "description"}) identity.erase(key);
      hook.identity = Concat(plugin_ != nullptr ? plugin_->name : "", " ", identity.dump());
      identity.erase("if");
      hook.action = Concat(plugin_ != nullptr ? plugin_->name : "", " ", identity.dump());
      // It runs once in any case, but is also listed once.
      if (seen_.insert(Concat(event.name, " ", hook.matcher.text(), " ", hook.identity)).second)
        loaded_.hooks.hooks.push_back(std::move(hook));
    }
  }

  // Says whether the hook can run.
  bool ReadHandler(const Node& entry, Hook& hook) const {
    const std::size_t problems = entry.problem_count();
    hook.type = entry["type"].String().value_or("");
    ReadAction(entry, hook);
    static constexpr std::array<std::string_view, 3> kEasilyLost{"onFailure", "timeout",
                                                                 "inEnvironment"};
    for (const auto& [key, value] : entry.Members()) {
      if (const auto meant = NearMiss(key, kEasilyLost))
        value.Report("is never read; write " + *meant);
    }
    hook.on_failure = ReadOnFailure(entry["onFailure"], *hook.event);
    hook.rewakes = entry["asyncRewake"].Boolean().value_or(false);
    hook.in_background =
        hook.type == "command" && (entry["async"].Boolean().value_or(false) || hook.rewakes);
    hook.in_environment = entry["inEnvironment"].Boolean().value_or(false);
    if (hook.in_environment && hook.type != "command")
      entry["inEnvironment"].Report("is only for a hook of the type command");
    const auto timeout = entry["timeout"].Number();
    if (timeout && *timeout <= 0) entry["timeout"].Report("must be a number of seconds above 0");
    ReadCondition(entry["if"], hook);
    if (entry.problem_count() > problems) return false;
    if (hook.in_background && entry["onFailure"] && hook.on_failure != OnFailure::kAllow)
      entry["onFailure"].Warn("does nothing, as an async hook cannot block; remove async");
    if (entry["once"].json() == true) entry["once"].Warn("has no effect: the hook runs each time");
    if (timeout >= 1000) {
      entry["timeout"].Warn(Concat("is in seconds, and looks like milliseconds; for that, write ",
                                   absl::StrFormat("%g", *timeout / 1000)));
    }
    hook.timeout =
        std::chrono::milliseconds(static_cast<std::int64_t>(1000 * SecondsFor(hook, timeout)));
    return true;
  }

  // "continue" is Claude Code's word for "allow".
  OnFailure ReadOnFailure(const Node& node, const HookEvent& event) const {
    const std::optional<std::string> word = node.String();
    if (!word && !event.gate) return OnFailure::kAllow;
    if (!word) return loaded_.flags.fail_closed ? OnFailure::kBlock : OnFailure::kAsk;
    const auto course = FromJson<OnFailure>(word == "continue" ? "allow" : *word);
    if (course && (event.gate || course.value() != OnFailure::kAsk)) return course.value();
    node.Report(event.gate ? R"(must be "ask", "block" or "allow")"
                           : R"(must be "block" or "allow")");
    return OnFailure::kBlock;
  }

  double SecondsFor(const Hook& hook, std::optional<double> given) const {
    if (hook.event->name == "SessionEnd")
      return plugin_ != nullptr ? std::min(given.value_or(1.5), 1.5)
                                : std::min(given.value_or(1.5), 60.0);
    const bool brief = hook.type == "prompt" || hook.event->name == "UserPromptSubmit";
    return std::min(given.value_or(hook.type == "agent" ? 60
                                   : brief              ? 30
                                                        : 600),
                    kTimeoutMaxSeconds);
  }

  void ReadAction(const Node& entry, Hook& hook) const {
    const auto required = [&](const char* key) {
      const auto text = entry[key].String();
      if (!entry[key] || text == "")
        entry.Report(Concat("a ", hook.type, " hook needs \"", key, "\""));
      return text.value_or("");
    };
    if (hook.type == "command") {
      hook.command = required("command");
      ReadCommandLine(entry, hook);
    } else if (hook.type == "http") {
      hook.url = required("url");
      hook.headers = entry["headers"].Texts();
      ReadHttpLimits(entry, hook);
    } else if (hook.type == "mcp_tool") {
      const std::string server = required("server");
      hook.tool = rules::ToolName(server, required("tool"));
      hook.input = entry["input"] ? entry["input"].json() : Json::object();
    } else if (hook.asks_model()) {
      hook.prompt = required("prompt");
      hook.model = entry["model"].String().value_or("");
      hook.continues_on_block =
          entry["continueOnBlock"].Boolean().value_or(false) || hook.type == "agent";
      if (hook.type == "agent" && hook.event->name.starts_with("Session"))
        entry["type"].Report("an agent can work only within a run; use a command hook here");
    } else {
      entry["type"].Report("must be command, http, mcp_tool, prompt or agent");
    }
  }

  void ReadCommandLine(const Node& entry, Hook& hook) const {
    Variables placeholders = plugin_ != nullptr ? plugin_->Placeholders() : Variables();
    if (plugin_ != nullptr) hook.environment = plugin_->Exported();
    placeholders["CLAUDE_PROJECT_DIR"] = hook.environment["CLAUDE_PROJECT_DIR"] = loaded_.root;
    if (entry["args"]) {
      hook.arguments = {Expand(hook.command, placeholders, false)};
      for (const std::string& argument : entry["args"].Strings())
        hook.arguments->push_back(Expand(argument, placeholders, false));
    } else if (hook.command.find("${user_config.") != std::string::npos) {
      entry["command"].Report(
          R"(${user_config.KEY} works only with "args"; in a shell, use $CLAUDE_PLUGIN_OPTION_KEY)");
    } else if (entry["shell"].String().value_or("bash") != "bash") {
      entry["shell"].Report("modrail runs hooks in bash only");
    }
  }

  // Settings may narrow where hooks post to, and which variables they may send.
  void ReadHttpLimits(const Node& entry, Hook& hook) const {
    const auto permits = [&](const char* key, const std::string& value) {
      bool listed = false;
      for (const Source& source : loaded_.settings) {
        listed = listed || source.json.contains(key);
        for (const Json& pattern : Member(source.json, key)) {
          if (pattern.is_string() && rules::FitsWildcard(pattern.get<std::string>(), value))
            return true;
        }
      }
      return !listed;
    };
    if (!permits("allowedHttpHookUrls", hook.url))
      entry["url"].Report("is not in allowedHttpHookUrls; add it there");
    for (const std::string& name : entry["allowedEnvVars"].Strings()) {
      if (!permits("httpHookAllowedEnvVars", name)) continue;
      hook.environment[name] = loaded_.Variable(name);
    }
  }

  void ReadCondition(const Node& node, Hook& hook) const {
    const auto text = node.String();
    if (!text) return;
    if (hook.event->matched != "tool")
      return node.Report("works only on tool events, so this hook never runs; remove it");
    auto rule = rules::Rule::Parse(*text, rules::Stance::kSelects,
                                   {origin_, loaded_.root, loaded_.places.home}, node.file());
    if (!rule) return node.Report(Concat("the rule \"", *text, "\" ", rule.error().message));
    if (const auto meant = MisspeltTool(rule.value().tool()))
      return node.Report("names no tool; write " + *meant);
    hook.condition = std::move(rule).value();
  }

  Loaded& loaded_;
  const Plugin* plugin_;
  fs::path origin_;
  std::string agent_type_;
  std::set<std::string> seen_;
};

void ReadPluginHooks(Loaded& loaded, const Plugin& plugin) {
  HookReader reader(loaded, &plugin);
  loaded.ForEachPluginPart(plugin, "hooks", "hooks/hooks.json", [&](const Node& part) {
    ReadModules(loaded, plugin, part["modules"]);
    if (part["hooks"] || part["modules"]) CheckTopLevel(part);
    reader.ReadEvents(part["hooks"] || part["modules"] ? part["hooks"] : part, loaded.root);
  });
}

void ReadSkillHooks(Loaded& loaded, const SkillHooks& skill) {
  std::vector<Hook>& all = loaded.hooks.hooks;
  const std::size_t before = all.size();
  const Json top{{"hooks", skill.hooks}};
  HookReader(loaded, skill.plugin)
      .ReadEvents(Node(top, skill.file, loaded.problems)["hooks"], loaded.root);
  const std::string folder = fs::path(skill.file).parent_path();
  for (Hook& hook : std::span(all).subspan(before)) {
    hook.is_of_skill = true;
    if (hook.type != "command") continue;
    hook.environment["CLAUDE_SKILL_DIR"] = folder;
    // The same words may name another script in another skill.
    hook.action += folder;
    for (std::string& word : hook.arguments ? std::span(*hook.arguments) : std::span<std::string>())
      word = Expand(word, {{"CLAUDE_SKILL_DIR", folder}}, false);
  }
  loaded.Distrust(skill.layer, skill.file, "hooks");
}

}  // namespace

// The order is that in which answers combine: the best-ranked layer comes last.
void ReadHooks(Loaded& loaded) {
  const Node disable = loaded.Scalar("disableAllHooks").AsGuard();
  const bool disabled = disable.Boolean().value_or(false);
  if (disabled) disable.Warn("switches hooks off, but for managed ones");
  const bool managed_only =
      disabled || loaded.Scalar("allowManagedHooksOnly", true).Boolean().value_or(false);
  HookReader reader(loaded, nullptr);
  for (const Source& source : loaded.settings) {
    if (Member(source.json, "disableAllHooks") == true)
      loaded.Distrust(source.layer, source.file, "disableAllHooks");
    if (managed_only || source.layer == Layer::kManaged) continue;
    const std::size_t before = loaded.hooks.hooks.size();
    reader.ReadEvents(loaded.NodeOf(source)["hooks"], source.origin);
    if (loaded.hooks.hooks.size() > before) loaded.Distrust(source.layer, source.file, "hooks");
  }
  const bool managed_too = loaded.Scalar("disableAllHooks", true).json() == true;
  for (const Plugin& plugin : loaded.plugins) {
    if (!managed_only || (plugin.is_managed && !managed_too)) ReadPluginHooks(loaded, plugin);
  }
  for (const auto& [name, agent] : loaded.agents) {
    if (managed_only || agent.hooks.is_null()) continue;
    const Json top{{"hooks", agent.hooks}};
    HookReader(loaded, agent.plugin)
        .ReadEvents(Node(top, agent.file, loaded.problems)["hooks"], loaded.root, name);
    loaded.Distrust(agent.layer, agent.file, "hooks");
  }
  for (const SkillHooks& skill : loaded.skill_hooks) {
    const bool is_managed =
        skill.layer == Layer::kManaged || (skill.plugin != nullptr && skill.plugin->is_managed);
    if (!managed_only || (is_managed && !managed_too)) {
      ReadSkillHooks(loaded, skill);
    } else {
      loaded.NoteOff("its hooks", disabled ? "disableAllHooks" : "allowManagedHooksOnly",
                     skill.file);
    }
  }
  if (managed_too) return;
  for (const Source& source : loaded.settings) {
    if (source.layer == Layer::kManaged)
      reader.ReadEvents(loaded.NodeOf(source)["hooks"], source.origin);
  }
}

}  // namespace modrail::mods::config
