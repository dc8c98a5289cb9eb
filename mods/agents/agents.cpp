// The Agent tool, through which the model hands work to a subagent.
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/builtin.hpp"
#include "mods/agents/worktrees.hpp"
#include "mods/common/model_aliases.hpp"

namespace modrail::mods {
namespace agents {
namespace {

using Types = std::vector<AgentDefinition>;

constexpr const char* kDefaultType = "general-purpose";
constexpr const char* kAgentDescription =
    "Hands a task to a subagent, which works on it with tools of its own and a fresh context, and "
    "gives back its final answer. It sees nothing of this conversation, so say all that it needs. "
    "Several calls in one reply run at the same time: keep them off each other's files.\n\nTypes:";

ToolResult WithModel(const Host& host, const std::string& model, ToolResult result) {
  if (host.session().edition < 2 || !result.structured.is_object()) return result;
  result.structured["resolvedModel"] = ModelNameForMods(host, host.model(), model);
  return result;
}

// Like any subagent's, the commands of these are judged by the rules.
Types TypesThatLook() {
  const std::vector<std::string> withheld{"Agent",        "Edit",          "Write",
                                          "NotebookEdit", "EnterPlanMode", "ExitPlanMode"};
  constexpr const char* kOnlyLook =
      " Change nothing: create, edit and delete no file, and run only commands that read.";
  return {{.name = "Explore",
           .description = "Finds files and code, and answers questions on them. It edits nothing.",
           .prompt = Concat("You search a project, and report what you find with the paths of "
                            "its files.",
                            kOnlyLook),
           .disallowed_tools = withheld,
           .source = "built-in"},
          {.name = "Plan",
           .description = "Studies the code, and gives a plan for a change. It edits nothing.",
           .prompt = Concat("You study a project, and plan a change to it: the steps in order, "
                            "the files that each touches, and the risks.",
                            kOnlyLook),
           .disallowed_tools = withheld,
           .source = "built-in"}};
}

ToolResult ResultFrom(const RunResult& run, const Json& input) {
  if (run.error) {
    if (run.error->code == ErrorCode::kOutcomeUnknown)
      return ToolResult::Failure(run.error->message);
    return ToolResult::Failure(Concat("The subagent did not finish: ", run.error->message,
                                      run.result.empty() ? "" : "\nIts last words: ", run.result));
  }
  const std::string text =
      run.result.empty() ? "(The subagent finished and said nothing.)" : run.result;
  return ToolResult::Success(text, {{"status", "completed"},
                                    {"agentId", run.session_id},
                                    {"agentType", StringMember(input, "subagent_type")},
                                    {"content", {{{"type", "text"}, {"text", text}}}},
                                    {"prompt", input["prompt"]},
                                    {"totalToolUseCount", run.num_tool_calls},
                                    {"totalDurationMs", run.duration_ms},
                                    {"totalTokens", run.usage.total()},
                                    {"usage", ToJson(run.usage)}});
}

ToolResult ResultOfStart(const std::string& id, const Json& input, const std::string& where) {
  return ToolResult::Success(Concat("The subagent ", id,
                                    " has started in the background. You will be told when it has "
                                    "ended, and know nothing of its result until then.",
                                    where),
                             {{"status", "async_launched"},
                              {"isAsync", true},
                              {"agentId", id},
                              {"description", StringMember(input, "description")},
                              {"prompt", input["prompt"]}});
}

// `offered` are the types that the model was told of.
bool AsksForBackground(const Types& offered, const Json& input) {
  const auto type =
      std::ranges::find(offered, StringMember(input, "subagent_type"), &AgentDefinition::name);
  return Member(input, "run_in_background") == true ||
         (type != offered.end() && type->background == true);
}

AgentRequest RequestFrom(const Types& offered, const Json& input, int edition) {
  AgentRequest request{StringMember(input, "subagent_type"), StringMember(input, "prompt"),
                       StringMember(input, "description")};
  if (!StringMember(input, "model").empty()) request.model = StringMember(input, "model");
  if (edition < 2) return request;
  // The model is not told of the effort, but a mod may add it, and a skill may tell it.
  if (!StringMember(input, "effort").empty()) request.effort = StringMember(input, "effort");
  if (!StringMember(input, "name").empty()) request.name = StringMember(input, "name");
  request.background = AsksForBackground(offered, input);
  return request;
}

// A mod that refuses the question does not offer the type.
Task<bool> IsOffered(Host& host, const AgentDefinition& type) {
  if (host.session().edition < 2) co_return true;
  const Result<bool> answer =
      co_await host.Request(AgentOffer{.agent = type.name,
                                       .description = type.description,
                                       .source = type.source.value_or("plugin")});
  co_return answer&& answer.value();
}

Task<ToolResult> Delegate(const Types& offered, Host& host, const ToolInvocation& call) {
  const Json& input = call.input;
  AgentRequest request = RequestFrom(offered, input, host.session().edition);
  // Or else the model could send the project to any provider, or read any file as a script.
  if (request.model.value_or("").find('/') != std::string::npos)
    co_return ToolResult::Failure(
        "No subagent was started: \"model\" may only name one of the user's roles");
  const std::optional<AgentDefinition> type = host.FindAgentType(request.type);
  if (type && !co_await IsOffered(host, *type))
    co_return ToolResult::Failure(
        Concat("No subagent was started: the type ", type->name, " is not offered"));
  // The model is not told of this, but skills and commands may tell it.
  const bool asks_for_worktree =
      host.session().edition >= 2 && !Member(input, "isolation").is_null();
  if (asks_for_worktree && Member(input, "isolation") != "worktree")
    co_return ToolResult::Failure(R"(No subagent was started: "isolation" may only be "worktree")");
  if (asks_for_worktree) request.isolation = "worktree";
  const bool has_worktree = asks_for_worktree || (type && type->has_worktree == true);
  Result<RunResult> run = co_await host.RunAgent(std::move(request));
  if (!run) co_return ToolResult::Failure("No subagent was started: " + run.error().message);
  if (has_worktree) run.value().result += co_await WorktreeInWords(host, run.value().session_id);
  const RunResult& ran = run.value();
  co_return WithModel(host, ran.model.value_or(""),
                      ran.status == RunStatus::kRunning
                          ? ResultOfStart(ran.session_id, input, ran.result)
                          : ResultFrom(ran, input));
}

// Or else its commands would run in the project's own folder.
Task<AgentSpawn::Answer> CheckDirectory(Host& host, const AgentSpawn& event,
                                        Next<AgentSpawn> next) {
  if (event.cwd) {
    const std::string folder = (host.cwd() / *event.cwd).lexically_normal();
    const Result<FileInfo> found =
        co_await host.Request(FsStat{.path = folder, .in_environment = true});
    if (found ? found.value().kind != FileKind::kDir : found.error().code == ErrorCode::kNotFound)
      co_return AgentSpawn::Deny(Concat("its directory ", folder, " is no folder"));
  }
  co_return co_await next(event);
}

Tool AgentTool(const std::vector<AgentDefinition>& types) {
  std::string description = kAgentDescription;
  for (const AgentDefinition& type : types)
    description += Concat("\n- ", type.name, ": ", type.description);
  return {
      .name = "Agent",
      .description = std::move(description),
      .input_schema = ParseSchema(R"json({"type": "object", "required": ["prompt"], "properties": {
            "description": {"type": "string", "description": "The task in three to five words."},
            "prompt": {"type": "string", "minLength": 1},
            "subagent_type": {"type": "string", "description": "general-purpose by default."},
            "model": {"type": "string", "description": "A role, and only if the user named one."}}})json")
                          .value(),
      // The call itself changes nothing. Each of the subagent's calls is judged on its own, and
      // asking again takes up the same subagent.
      .read_only = true,
      .run = std::bind_front(Delegate, types),
      .normalize =
          [](Json& input, const std::filesystem::path&) {
            if (StringMember(input, "subagent_type").empty()) input["subagent_type"] = kDefaultType;
          },
      .delegates = true,
      .only_asks_host = true,
      .leaves_work = std::bind_front(AsksForBackground, types)};
}

void AddTeamInputs(Tool& tool) {
  // To a mod that was written for Claude Code, a call without it is one in the background.
  tool.normalize = [first = tool.normalize](Json& input, const std::filesystem::path& cwd) {
    first(input, cwd);
    input.emplace("run_in_background", false);
  };
  Json& properties = tool.input_schema["properties"];
  properties["name"] = {{"type", "string"}, {"description", "By which SendMessage reaches it."}};
  properties["run_in_background"] = {
      {"type", "boolean"}, {"description", "Return at once, and be told when it has ended."}};
}

// Only at the opening have all mods registered their types, and they may change their minds later.
// `listed` has those that the model was last told of.
template <class E>
Task<typename E::Answer> Offer(const std::shared_ptr<std::optional<Types>>& listed, Host& host,
                               const E& event, Next<E> next) {
  Types offered;
  for (const Types types = host.AgentTypes(); const AgentDefinition& type : types) {
    if (!type.description.empty() && co_await IsOffered(host, type)) offered.push_back(type);
  }
  if (offered != *listed) {
    Tool tool = AgentTool(offered);
    if (host.session().edition >= 2) AddTeamInputs(tool);
    host.SetTools({std::move(tool)}).value();
  }
  *listed = std::move(offered);
  co_return co_await next(event);
}

}  // namespace
}  // namespace agents

Mod Agents(std::vector<AgentDefinition> definitions) {
  return {"agents", [definitions = std::move(definitions)](Registrar& on, const Json&) {
            for (const AgentDefinition& definition : definitions) on.Agent(definition);
            on.Agent({.name = agents::kDefaultType,
                      .description = "Searches, reads and changes things, with all your tools.",
                      .source = "built-in"});
            if (on.session().edition >= 2) {
              for (AgentDefinition& type : agents::TypesThatLook()) on.Agent(std::move(type));
              agents::RegisterWorktrees(on);
              on.Event<AgentSpawn>(agents::CheckDirectory);
              // A mod may list the tools at the session's start, before the types are settled.
              Tool first = agents::AgentTool({});
              first.gives_way = true;
              on.Tool(std::move(first));
            }
            const auto listed = std::make_shared<std::optional<agents::Types>>();
            on.Event<SessionOpen>(std::bind_front(agents::Offer<SessionOpen>, listed));
            if (on.session().edition >= 2)
              on.Event<PromptSubmit>(std::bind_front(agents::Offer<PromptSubmit>, listed));
          }};
}

}  // namespace modrail::mods
