// Reads agents/*.md. A file whose limits cannot be read defines no agent, rather than a freer one.
#include <absl/strings/ascii.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/markdown.hpp"
#include "mods/permissions/permissions.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods::config {
namespace {

constexpr std::array<std::string_view, 11> kAgentKeys{
    "name",     "description", "tools",          "disallowedTools", "model",     "effort",
    "maxTurns", "hooks",       "permissionMode", "isolation",       "background"};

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

// The engine does this for a subagent.
void LimitTools(Registrar& on, const AgentFile& file) {
  const auto may_use = [agent = file.definition](const std::string& tool) {
    const auto names_it = [&](const std::string& name) { return rules::FitsWildcard(name, tool); };
    if (tool == "ReadResult") return true;  // Every agent needs it for a result that was moved out.
    return (!agent.tools || std::ranges::any_of(*agent.tools, names_it)) &&
           std::ranges::none_of(agent.disallowed_tools, names_it);
  };
  on.Event<ToolOffer>([may_use](const ToolOffer& offer) -> std::optional<ToolOffer::Answer> {
    if (may_use(offer.tool)) return std::nullopt;
    return ToolOffer::Answer{.is_offered = false};
  });
  on.Veto([may_use, path = file.file](const ToolCheck& check) -> std::optional<std::string> {
    if (may_use(check.tool)) return std::nullopt;
    return Concat(path, " does not give this agent the tool ", check.tool);
  });
}

// A plugin's agent may be named without the plugin, while that fits only one.
const AgentFile* FindAgentFile(const Loaded& loaded, const std::string& name) {
  if (loaded.agents.contains(name)) return &loaded.agents.at(name);
  const auto fits = [&](const auto& each) { return each.first.ends_with(":" + name); };
  if (std::ranges::count_if(loaded.agents, fits) != 1) return nullptr;
  return &std::ranges::find_if(loaded.agents, fits)->second;
}

// Claude's names choose nothing for a user whose settings name another provider.
std::optional<std::string> ModelOfMainAgent(const Loaded& loaded, const AgentDefinition& agent) {
  static const RE2 alias(R"((haiku|sonnet|opus|fable)(\[1m\])?)");
  std::string model = agent.model.value_or("");
  if (loaded.roles.contains(model)) return loaded.roles.at(model).model;
  if (model.find('/') != std::string::npos) return model;
  const std::string usual =
      loaded.roles.contains("main") ? loaded.roles.at("main").model.value_or("") : "";
  if (usual.find('/') != std::string::npos && !usual.starts_with("anthropic/claude-"))
    return std::nullopt;
  if (model.starts_with("claude-")) return "anthropic/" + model;
  return RE2::FullMatch(model, alias) ? std::optional(model) : std::nullopt;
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
  if (top["isolation"].json() == "worktree") {
    agent.has_worktree = true;
  } else if (top["isolation"]) {
    top["isolation"].Report("is more than modrail can give an agent; it has only worktree");
  }
  agent.background = top["background"].Boolean();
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

void ReadMainAgent(Loaded& loaded) {
  const Node node = loaded.Scalar("agent");
  const std::optional<std::string> name = node.String();
  if (!name || name->empty()) return;
  const auto report = [&](const std::string& problem) {
    node.AsGuard().Report(
        Concat(problem, R"(. To run without, set "agent": "" in a layer of a better rank)"));
  };
  const AgentFile* file = FindAgentFile(loaded, *name);
  if (file == nullptr) return report(Concat("no file defines the agent \"", *name, "\""));
  if (file->mode || !file->hooks.is_null())
    return report("the hooks and the permissionMode of that agent hold only for a subagent");
  const AgentDefinition& agent = file->definition;
  if (agent.has_worktree) return report("the isolation of that agent holds only for a subagent");
  loaded.hooks.main_agent = agent.name;
  for (mcp::Server& server : loaded.servers) {
    for (const std::string& tools : agent.disallowed_tools)
      server.is_denied |= rules::FitsWildcard(tools, rules::ToolName(server.name, "-"));
  }
  if (agent.max_turns) node.Warn("its maxTurns holds only for a subagent; use --max-turns");
  const std::optional<std::string> model = ModelOfMainAgent(loaded, agent);
  if (model) loaded.Distrust(file->layer, file->file, "the session's model");
  ModelRole& role = loaded.roles["main"];
  if (model) role.model = model;
  if (agent.effort) role.effort = agent.effort;
  if (agent.prompt) role.prompt = agent.prompt;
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
  std::optional<AgentFile> top;
  if (!loaded.hooks.main_agent.empty()) top = loaded.agents.at(loaded.hooks.main_agent);
  mod.register_function = [top, usual = mod.register_function, by_type = std::move(by_type),
                           limited = std::move(limited)](Registrar& on, const Json& options) {
    const auto own = on.session().agent ? by_type.find(on.session().agent->type) : by_type.end();
    (own == by_type.end() ? usual : own->second)(on, options);
    if (on.session().agent && limited.contains(on.session().agent->type))
      LimitSpawning(on, limited.at(on.session().agent->type));
    if (!top || on.session().agent || on.session().edition < 2) return;
    LimitTools(on, *top);
    LimitSpawning(on, *top);
  };
  return mod;
}

}  // namespace modrail::mods::config
