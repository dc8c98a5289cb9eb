#include "mods/todos/todos.hpp"

#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "mods/common/standard_tools.hpp"
#include "mods/todos/list.hpp"

namespace modrail::mods::todos {
namespace {

constexpr std::size_t kListBytesMax = 256 * 1024;

struct ListTool {
  const char* name;
  const char* description;
  const char* properties;
  std::vector<std::string> required;
  ToolResult (*work)(TodoList&, const Json&);
};

std::vector<ListTool> ListTools() {
  return {{"TodoWrite",
           "Replaces your to-do list, which the user sees. Keep one for work of several steps.",
           R"({"todos": {"type": "array", "items": {"type": "object", "properties": {
            "content": {"type": "string", "minLength": 1},
            "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
            "activeForm": {"type": "string", "description": "As in: Running the tests"}},
          "required": ["content", "status"]}}})",
           {"todos"},
           WriteTodos},
          {"TaskCreate",
           "Adds one task to your to-do list.",
           R"({"subject": {"type": "string", "minLength": 1}, "description": {"type": "string"},
           "activeForm": {"type": "string"}, "metadata": {"type": "object"}})",
           {"subject"},
           CreateTask},
          {"TaskUpdate",
           "Changes one task of your to-do list.",
           R"({"taskId": {"type": "string"},
           "status": {"type": "string", "enum": ["pending", "in_progress", "completed", "deleted"]},
           "subject": {"type": "string"}, "description": {"type": "string"},
           "activeForm": {"type": "string"}, "owner": {"type": "string"},
           "addBlocks": {"type": "array", "items": {"type": "string"}},
           "addBlockedBy": {"type": "array", "items": {"type": "string"}},
           "metadata": {"type": "object"}})",
           {"taskId"},
           UpdateTask},
          {"TaskGet",
           "Shows one task in full.",
           R"({"taskId": {"type": "string"}})",
           {"taskId"},
           GetTask},
          {"TaskList", "Shows your to-do list.", "{}", {}, ListTasks}};
}

// A subagent begins with its parent's state, but has a list of its own.
std::string KeyOfList(const Host& host) {
  return host.session().agent ? "list:" + host.session().id : "list";
}

TodoList ListIn(const StateValue& stored) {
  return stored.value.is_null() ? TodoList() : FromJson<TodoList>(stored.value).value();
}

template <class E>
Task<std::optional<std::string>> AskAboutTask(Host& host, const Json& task) {
  const E event{StringMember(task, "id"), StringMember(task, "subject"),
                StringMember(task, "description")};
  co_return (co_await host.Announce(event)).block;
}

// Why the hooks will not have the change that has made `list`, with this result.
Task<std::optional<std::string>> AskTaskHooks(Host& host, const TodoList& list, const Json& facts) {
  if (facts.contains("task")) co_return co_await AskAboutTask<TaskCreated>(host, facts["task"]);
  if (Member(Member(facts, "statusChange"), "to") != "completed") co_return std::nullopt;
  const auto is_it = [&](const Json& task) { return task["id"] == facts["taskId"]; };
  co_return co_await AskAboutTask<TaskCompleted>(host, *std::ranges::find_if(list.tasks, is_it));
}

ToolResult RefusalOfChange(const Json& facts, const std::string& reason) {
  const std::string text = "Nothing was changed: " + reason;
  if (!facts.contains("taskId")) return ToolResult::Failure(text);
  return ToolResult::Success(text, {{"success", false},
                                    {"taskId", facts["taskId"]},
                                    {"updatedFields", Json::array()},
                                    {"error", reason}});
}

// A mod's call may come between the reading and the writing, and after a crash a call may be given
// what it read before. The version tells of both.
Task<ToolResult> WorkOnList(decltype(ListTool::work) work, Host& host, const ToolInvocation& call) {
  while (true) {
    const StateValue stored = (co_await host.GetState(KeyOfList(host))).value();
    const TodoList before = ListIn(stored);
    TodoList list = before;
    ToolResult result = work(list, call.input);
    if (list == before) co_return result;
    if (DumpJson(ToJson(list)).size() > kListBytesMax)
      co_return ToolResult::Failure(Concat("Nothing was changed: the list may have ", kListBytesMax,
                                           " bytes. Remove what is done."));
    if (const auto reason = co_await AskTaskHooks(host, list, result.structured))
      co_return RefusalOfChange(result.structured, *reason);
    if ((co_await host.SetState(KeyOfList(host), ToJson(list), stored.version)).value().is_set)
      co_return result;
  }
}

// Hooks and mods count on each having an activeForm.
void FillInTodos(Json& input, const std::filesystem::path&) {
  if (!input.contains("todos")) return;
  for (Json& todo : input["todos"]) todo.emplace("activeForm", todo["content"]);
}

const std::vector<std::pair<Tool, decltype(ListTool::work)>>& ToolsWithWork() {
  static const auto tools = [] {
    std::vector<std::pair<Tool, decltype(ListTool::work)>> all;
    for (const ListTool& each : ListTools()) {
      Json schema =
          ParseSchema(Concat(R"({"type": "object", "additionalProperties": false, "properties": )",
                             each.properties, "}"))
              .value();
      if (!each.required.empty()) schema["required"] = each.required;
      all.emplace_back(Tool{.name = each.name,
                            .description = each.description,
                            .input_schema = std::move(schema),
                            .read_only = true,
                            .normalize = FillInTodos,
                            .runs_alone = true},
                       each.work);
    }
    return all;
  }();
  return tools;
}

// The calls that made the list may be gone with a compaction, and a clear starts afresh.
Task<Briefing> RecallList(Host& host, const SessionStart& event, Next<SessionStart> next) {
  Briefing briefing = co_await next(event);
  TodoList list = ListIn((co_await host.GetState(KeyOfList(host))).value());
  if (event.source == "clear" && !list.tasks.empty()) {
    (co_await host.SetState(KeyOfList(host), nullptr)).value();
  } else if (HasOpenTasks(list)) {
    briefing.context.push_back("Your to-do list:\n" + ListTasks(list, {}).text());
  }
  co_return briefing;
}

}  // namespace

Mod MakeMod(std::optional<bool> by_item) {
  return {"builtin-todos", [by_item](Registrar& on, const Json&) {
            if (on.session().edition < 2) return;
            for (auto [tool, work] : ToolsWithWork()) {
              if (by_item && *by_item == (tool.name == "TodoWrite")) continue;
              tool.run = std::bind_front(WorkOnList, work);
              tool.only_asks_host = true;
              AddStandardTool(on, std::move(tool));
            }
            on.Event<SessionStart>({{"source", {"compact", "clear"}}}, RecallList);
          }};
}

}  // namespace modrail::mods::todos
