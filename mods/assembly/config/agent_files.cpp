// Reads agents/*.md. A file whose limits cannot be read defines no agent, rather than a freer one.
#include <absl/strings/ascii.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/markdown.hpp"
#include "mods/permissions/permissions.hpp"

namespace modrail::mods::config {
namespace {

constexpr std::array<std::string_view, 10> kAgentKeys{
    "name",   "description", "tools", "disallowedTools", "model",
    "effort", "maxTurns",    "hooks", "permissionMode",  "isolation"};

// What to write for a key that is not read, if it seems to be meant as a limit or is a slip.
std::optional<std::string> CureForKey(const std::string& key) {
  static const RE2 forbids("(?i)(dis|den|block|forbid|exclud|no|ban).*tools?");
  static const RE2 permits("(?i)((allow|permit|enabl|includ|only|availab).*)?tools?");
  static const RE2 rules("(?i)permissions?|deny|sandbox|read[-_]?only");
  if (RE2::FullMatch(key, forbids)) return "write disallowedTools";
  if (RE2::FullMatch(key, permits)) return "write tools";
  if (RE2::FullMatch(key, rules)) return "limit the agent with tools or disallowedTools";
  const auto meant = NearMiss(key, kAgentKeys);
  return meant ? std::optional("write " + *meant) : std::nullopt;
}

Json KeysOfAgent(Loaded& loaded, const Markdown& markdown) {
  Json json = Json::object();
  for (const auto& [key, value] : markdown.entries) {
    const auto warn = [&](std::string message) {
      loaded.problems.push_back({markdown.file, key, Problem::Level::kWarning, std::move(message)});
    };
    if (std::ranges::count(kAgentKeys, key) == 0) {
      if (const auto cure = CureForKey(key)) warn("is never read; " + *cure);
    } else if (value) {
      json[key] = value.value();
    } else {
      warn(value.error().message);
    }
  }
  return json;
}

// The agent's own mode, if that is stricter than its parent's may be.
std::optional<rules::Mode> StricterMode(const Node& node) {
  const std::optional<std::string> name = node.String();
  const auto mode =
      name == "auto" ? rules::Mode::kDefault : rules::ParseMode(name.value_or("default"));
  if (!mode) node.Report("must be default, acceptEdits, plan, dontAsk or bypassPermissions");
  const bool stricter = mode == rules::Mode::kPlan || mode == rules::Mode::kDontAsk;
  return stricter ? mode : std::nullopt;
}

// These would give the agent more, so it is safe to define it without them.
void WarnOfExtras(Loaded& loaded, const Markdown& markdown) {
  for (const auto& [key, value] : markdown.entries) {
    if (std::ranges::count(kAgentKeys, key) == 0 && (key != "skills" || !markdown.List(key)))
      ReportUnreadKey(loaded, markdown, key);
  }
}

// Takes the types out of each Agent(a, b), and leaves a plain Agent if `keeps_tool`.
std::vector<std::string> TakeAgentTypes(std::vector<std::string>& names, bool keeps_tool) {
  static const RE2 with_types(R"((?:Agent|Task)\((.+)\))");
  std::vector<std::string> types;
  std::erase_if(names, [&](const std::string& name) {
    std::string list;
    if (!RE2::FullMatch(name, with_types, &list)) return false;
    std::ranges::move(rules::SplitRules(list), std::back_inserter(types));
    return true;
  });
  if (keeps_tool && !types.empty()) names.emplace_back("Agent");
  return types;
}

// Within a plugin, its own agents need no prefix.
void LimitSpawning(Registrar& on, const AgentFile& agent) {
  const std::string plugin = agent.definition.name.substr(0, agent.definition.name.find(':'));
  on.Event<AgentSpawn>([=](const AgentSpawn& spawn) -> std::optional<AgentSpawn::Answer> {
    const auto names_it = [&](const std::string& type) {
      return rules::FitsWildcard(type, spawn.subagent_type) ||
             Concat(plugin, ":", type) == spawn.subagent_type;
    };
    if (spawn.origin == kHooksMod ||
        (std::ranges::none_of(agent.may_not_start, names_it) &&
         (agent.may_start.empty() || std::ranges::any_of(agent.may_start, names_it))))
      return std::nullopt;
    return AgentSpawn::Deny(Concat(agent.file, " does not let this agent start one of that type"));
  });
}

std::vector<std::string> ToolNames(const Node& node) {
  std::vector<std::string> names =
      node.json().is_string() ? rules::SplitRules(*node.String()) : node.Strings();
  for (std::string& name : names) {
    if (name == "Task") name = "Agent";
    if (name.starts_with("mcp__") && name.find("__", 5) == std::string::npos &&
        !name.ends_with('*'))
      name += "__*";
    if (const auto meant = MisspeltTool(name))
      node.Report(Concat("\"", name, "\" names no tool; write ", *meant));
  }
  return names;
}

// A list of tools has no room for a rule. Either way the agent gets less than was written.
void DropSpecifiers(const Node& node, std::vector<std::string>& names) {
  for (std::string& name : names) {
    const std::size_t open = name.find('(');
    if (open == std::string::npos) continue;
    node.Warn(Concat("takes only names, so for \"", name, "\" the agent gets no ",
                     name.substr(0, open), "; put the rule in the settings' permissions"));
    if (node.path() == "disallowedTools") name.resize(open);
  }
}

AgentDefinition DefinitionFrom(const Markdown& markdown, const Node& top) {
  AgentDefinition agent{.name = top["name"].String().value_or(markdown.file.stem()),
                        .description = top["description"].String().value_or(""),
                        .model = top["model"].String(),
                        .effort = top["effort"].String(),
                        .disallowed_tools = ToolNames(top["disallowedTools"])};
  if (agent.description.empty() || agent.name.empty())
    top.Report("needs a name and a description, between lines of --- at its start");
  if (top["isolation"]) top["isolation"].Report("is more than modrail can give an agent");
  if (top.json().contains("tools")) agent.tools = ToolNames(top["tools"]);
  if (const auto turns = top["maxTurns"].Number(); turns >= 1 && turns <= 1e9) {
    agent.max_turns = static_cast<std::int64_t>(*turns);
  } else if (turns) {
    top["maxTurns"].Report("must be a number of turns above 0");
  }
  if (const std::string body(absl::StripAsciiWhitespace(markdown.body)); !body.empty())
    agent.prompt = body;
  if (const Plugin* plugin = markdown.plugin) {
    agent.name = Concat(plugin->name, ":", agent.name);
    if (agent.prompt) agent.prompt = Expand(*agent.prompt, plugin->Placeholders(), false);
  }
  return agent;
}

}  // namespace

// Of two agents with one name, the later wins.
void ReadAgents(Loaded& loaded) {
  for (const Markdown& markdown : ReadMarkdownFiles(loaded, "agents")) {
    if (markdown.file.filename() == "README.md") continue;
    const std::size_t problems = loaded.problems.size();
    const Json front_matter = KeysOfAgent(loaded, markdown);
    const Node top(front_matter, markdown.file, loaded.problems);
    AgentDefinition agent = DefinitionFrom(markdown, top);
    const auto mode = StricterMode(top["permissionMode"]);
    if (loaded.problems.size() > problems) {
      loaded.problems.back().message += ". The agent is left out";
      loaded.agents.erase(agent.name);
      continue;
    }
    const auto may_start =
        agent.tools ? TakeAgentTypes(*agent.tools, true) : std::vector<std::string>();
    const auto may_not_start = TakeAgentTypes(agent.disallowed_tools, false);
    if (agent.tools) DropSpecifiers(top["tools"], *agent.tools);
    if (agent.tools) ReportMissingTools(loaded, markdown, "tools", *agent.tools);
    DropSpecifiers(top["disallowedTools"], agent.disallowed_tools);
    if (top["permissionMode"] && !mode)
      top["permissionMode"].Warn(
          "is ignored: a subagent has its parent's mode, or plan or dontAsk");
    WarnOfExtras(loaded, markdown);
    const std::string name = agent.name;
    const auto skills = markdown.List("skills");
    loaded.agents[name] = {std::move(agent),
                           markdown.file,
                           markdown.layer,
                           markdown.plugin,
                           top["hooks"].json(),
                           mode,
                           skills ? skills.value() : std::vector<std::string>(),
                           may_start,
                           may_not_start};
  }
}

void ReportMainAgent(Loaded& loaded) {
  const Node node = loaded.Scalar("agent");
  const std::optional<std::string> name = node.String();
  if (!name || name->empty()) return;
  const auto found = loaded.agents.find(*name);
  const AgentFile* file = found == loaded.agents.end() ? nullptr : &found->second;
  const bool limits = file == nullptr || file->definition.tools || file->mode ||
                      !file->definition.disallowed_tools.empty() || !file->hooks.is_null();
  node.AsGuard(limits).Report(
      Concat("has no effect in modrail, so the session would lack that agent's ",
             limits ? "limits" : "prompt",
             R"(. To run without, set "agent": "" in a layer of a better rank)"));
}

Mod PermissionsMod(const Loaded& loaded, const ApprovalDialogue::Ask& approver) {
  Mod mod = permissions::MakeMod(loaded.policy, loaded.saved_rules, approver);
  std::map<std::string, RegisterFunction> by_type;
  for (const auto& [name, agent] : loaded.agents) {
    if (!agent.mode) continue;
    rules::Policy policy = loaded.policy;
    if (policy.mode != rules::Mode::kPlan) policy.mode = *agent.mode;
    policy.agent_mode = agent.mode;
    // An agent of its own would not have its mode.
    policy.deny.push_back(
        rules::Rule::Parse("Agent(subagent_type:*)", rules::Stance::kRestricts, {}, agent.file)
            .value());
    by_type[name] =
        permissions::MakeMod(std::move(policy), loaded.saved_rules, approver).register_function;
  }
  std::map<std::string, AgentFile> limited = loaded.agents;
  std::erase_if(limited, [](const auto& each) {
    return each.second.may_start.empty() && each.second.may_not_start.empty();
  });
  mod.register_function = [usual = mod.register_function, by_type = std::move(by_type),
                           limited = std::move(limited)](Registrar& on, const Json& options) {
    const auto own = on.session().agent ? by_type.find(on.session().agent->type) : by_type.end();
    (own == by_type.end() ? usual : own->second)(on, options);
    if (on.session().agent && limited.contains(on.session().agent->type))
      LimitSpawning(on, limited.at(on.session().agent->type));
  };
  return mod;
}

}  // namespace modrail::mods::config
