#include "mods/teams/teams.hpp"

#include "modrail/base/text.hpp"
#include "mods/common/standard_tools.hpp"

namespace modrail::mods::teams {
namespace {

// As in Claude Code, a message that reaches nobody is no failure of the call.
ToolResult ResultOfSending(bool success, const std::string& message) {
  return ToolResult::Success(message, {{"success", success}, {"message", message}});
}

Task<ToolResult> SendToAgent(Host& host, const ToolInvocation& call) {
  const SessionSend message{.to = StringMember(call.input, "to"),
                            .text = StringMember(call.input, "message"),
                            .is_from_model = true};
  const Result<Delivery> sent = co_await host.Request(message);
  if (!sent && sent.error().code == ErrorCode::kOutcomeUnknown)
    co_return ToolResult::Failure("The run was interrupted, so the message may have been sent.");
  if (!sent) co_return ResultOfSending(false, "Not sent: " + sent.error().message);
  const Delivery& delivery = sent.value();
  if (!delivery.is_delivered)
    co_return ResultOfSending(false, "Not sent: " + delivery.reason.value_or("a mod refused it"));
  if (!delivery.resumed_agent_id) co_return ResultOfSending(true, "The message is on its way.");
  ToolResult result = ResultOfSending(
      true, "It had ended, and goes on in the background. You will be told when it ends again.");
  result.structured["resumedAgentId"] = *delivery.resumed_agent_id;
  co_return result;
}

// Without the agent whose list it is, and those that judge the model's calls.
Task<std::vector<AgentInfo>> SubagentsIn(Host& host, AgentList list) {
  std::vector<AgentInfo> agents = (co_await host.Request(std::move(list))).value();
  // Only a subagent in the list has a description.
  std::erase_if(agents,
                [](const AgentInfo& each) { return !each.description || each.guards == true; });
  co_return agents;
}

Task<ToolResult> ListSubagents(Host& host, const ToolInvocation&) {
  const std::vector<AgentInfo> agents = co_await SubagentsIn(host, {.from_the_top = true});
  std::string listing = host.session().agent ? "main: the agent at the top\n" : "";
  Json rows = Json::array();
  for (const AgentInfo& agent : agents) {
    const std::string status = agent.status == "cancelled" ? TaskNews::kKilled : agent.status;
    rows.push_back({{"id", agent.id}, {"type", agent.type}, {"status", status}});
    if (agent.name) rows.back()["name"] = *agent.name;
    listing += Concat(agent.name ? *agent.name + " (" + agent.id + ")" : agent.id, ": ", agent.type,
                      ", ", status, ", ", Abbreviate(agent.description.value_or(""), 200), "\n");
  }
  Json sections = Json::array();
  if (agents.empty()) {
    listing += "This run has no subagents.";
  } else {
    sections.push_back({{"kind", "subagents"}, {"total", agents.size()}, {"rows", rows}});
  }
  co_return ToolResult::Success(
      listing, {{"listing", listing}, {"sections", sections}, {"notes", Json::array()}});
}

ToolResult ResultOfStopping(const std::string& id, const char* type, const std::string& command) {
  const std::string message = Concat("The task ", id, " is stopped.");
  return ToolResult::Success(
      message, {{"message", message}, {"task_id", id}, {"task_type", type}, {"command", command}});
}

// An id comes before a name, and of two with one name the later.
const AgentInfo* AgentCalled(const std::vector<AgentInfo>& agents, const std::string& name) {
  const AgentInfo* latest = nullptr;
  for (const AgentInfo& agent : agents) {
    if (agent.id == name) return &agent;
    if (agent.name == name && (latest == nullptr || agent.started_ms >= latest->started_ms))
      latest = &agent;
  }
  return latest;
}

Task<ToolResult> StopOneTask(Host& host, const ToolInvocation& call) {
  std::string id = StringMember(call.input, "task_id");
  if (id.empty()) id = StringMember(call.input, "shell_id");  // Its earlier name in Claude Code.
  if (id.empty()) co_return ToolResult::Failure("Name the task in task_id.");
  const Result<BackgroundTask> task = co_await host.StopTask(id);
  if (task) co_return ResultOfStopping(id, "local_bash", task.value().command.value_or(""));
  if (task.error().code != ErrorCode::kNotFound)
    co_return ToolResult::Failure("It could not be stopped: " + task.error().message);
  const std::vector<AgentInfo> agents = co_await SubagentsIn(host, {});
  const AgentInfo* agent = AgentCalled(agents, id);
  if (agent == nullptr)
    co_return ToolResult::Failure(Concat("No task \"", Abbreviate(id, 140), "\" is running."));
  const Result<void> stopped = co_await host.StopAgent(agent->id);
  if (!stopped) co_return ToolResult::Failure("It was not stopped: " + stopped.error().message);
  co_return ResultOfStopping(agent->id, "local_agent", agent->description.value_or(""));
}

// Hooks and mods count on there being a summary.
void FillInSummary(Json& input, const std::filesystem::path&) {
  input.emplace("summary", Abbreviate(StringMember(input, "message"), 200));
}

const std::vector<Tool>& ToolsOfTeams() {
  static const std::vector<Tool> tools{
      {.name = "SendMessage",
       .description =
           "Sends a message to another agent. A subagent of yours that has ended goes on with it.",
       .input_schema =
           ParseSchema(R"json({"type": "object", "required": ["to", "message"], "properties": {
             "to": {"type": "string", "description": "A name, an id, or main."},
             "message": {"type": "string"}}})json")
               .value(),
       .run = SendToAgent,
       .normalize = FillInSummary,
       .leaves_work = [](const Json&) { return true; }},
      {.name = "ListAgents",
       .description = "Lists the subagents.",
       .input_schema = ParseSchema(R"json({"type": "object", "properties": {}})json").value(),
       .run = ListSubagents},
      {.name = "TaskStop",
       .description = "Stops a subagent or a command in the background.",
       .input_schema =
           ParseSchema(
               R"json({"type": "object", "properties": {"task_id": {"type": "string"}}})json")
               .value(),
       .run = StopOneTask}};
  return tools;
}

}  // namespace

// The tools reach only what this session has started, whose calls are judged on their own. So they
// count as reading, and need no approval.
Mod MakeMod() {
  return {"builtin-teams", [](Registrar& on, const Json&) {
            if (on.session().edition < 2) return;
            for (Tool tool : ToolsOfTeams()) {
              tool.read_only = tool.runs_alone = tool.only_asks_host = tool.is_of_session = true;
              tool.delegates = tool.name != "ListAgents";
              AddStandardTool(on, std::move(tool));
            }
          }};
}

}  // namespace modrail::mods::teams
