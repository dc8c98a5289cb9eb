#include "mods/todos/list.hpp"

#include <absl/strings/str_join.h>

#include "modrail/base/text.hpp"

namespace modrail::mods::todos {
namespace {

using Ids = std::vector<std::string>;

bool IsOpenTask(const Json& task) { return task["status"] != "completed"; }

Json* FindTask(TodoList& list, const Json& id) {
  const auto found =
      std::ranges::find_if(list.tasks, [&](const Json& task) { return task["id"] == id; });
  return found == list.tasks.end() ? nullptr : &*found;
}

Json& AddTask(TodoList& list, Json task) {
  task.update({{"id", Concat(++list.last_id)}, {"blockedBy", Json::array()}});
  task.emplace("status", "pending");
  task.emplace("description", "");
  return list.tasks.emplace_back(std::move(task));
}

Json MembersOf(const Json& task, std::initializer_list<const char*> keys) {
  Json chosen = Json::object();
  for (const char* key : keys) {
    if (task.contains(key)) chosen[key] = task[key];
  }
  return chosen;
}

std::string LineOfTask(const Json& task) {
  const Ids blockers = task["blockedBy"];
  const std::string& owner = StringMember(task, "owner");
  return Concat("#", StringMember(task, "id"), " [", StringMember(task, "status"), "] ",
                StringMember(task, "subject"), owner.empty() ? "" : " (" + owner + ")",
                blockers.empty() ? "" : ", after #" + absl::StrJoin(blockers, ", #"));
}

bool WaitsFor(const Json& task, const Json& id) {
  return std::count(task["blockedBy"].begin(), task["blockedBy"].end(), id) != 0;
}

bool AddBlocker(Json& task, const Json& id) {
  if (WaitsFor(task, id)) return false;
  task["blockedBy"].push_back(id);
  return true;
}

void DeleteTask(TodoList& list, const Json& id) {
  std::erase_if(list.tasks, [&](const Json& task) { return task["id"] == id; });
  for (Json& task : list.tasks) std::erase(task["blockedBy"].get_ref<Json::array_t&>(), id);
}

std::optional<std::string> WhyNoUpdate(TodoList& list, const Json& input) {
  if (FindTask(list, input["taskId"]) == nullptr)
    return "There is no task #" + StringMember(input, "taskId");
  for (const char* key : {"addBlocks", "addBlockedBy"}) {
    for (const Json& id : Member(input, key)) {
      if (id == input["taskId"]) return "A task cannot wait for itself";
      if (FindTask(list, id) == nullptr) return "There is no task #" + id.get<std::string>();
    }
  }
  return std::nullopt;
}

// Gives the names of what has changed.
Ids ChangeTask(TodoList& list, Json& task, const Json& input) {
  Ids changed;
  const auto note = [&](const char* name, bool has_changed) {
    if (has_changed && std::ranges::count(changed, name) == 0) changed.emplace_back(name);
  };
  for (const char* key : {"subject", "description", "activeForm", "owner", "status"}) {
    if (input.contains(key)) note(key, std::exchange(task[key], input[key]) != input[key]);
  }
  if (input.contains("metadata")) task["metadata"].merge_patch(input["metadata"]);
  note("metadata", input.contains("metadata"));
  for (const Json& id : Member(input, "addBlocks"))
    note("blocks", AddBlocker(*FindTask(list, id), task["id"]));
  for (const Json& id : Member(input, "addBlockedBy")) note("blockedBy", AddBlocker(task, id));
  return changed;
}

}  // namespace

bool HasOpenTasks(const TodoList& list) { return std::ranges::any_of(list.tasks, IsOpenTask); }

ToolResult WriteTodos(TodoList& list, const Json& input) {
  Json old = Json::array();
  for (const Json& task : list.tasks)
    old.push_back({{"content", task["subject"]},
                   {"status", task["status"]},
                   {"activeForm", task.value("activeForm", task["subject"])}});
  list = {};
  for (const Json& todo : input["todos"])
    AddTask(list, {{"subject", todo["content"]},
                   {"status", todo["status"]},
                   {"activeForm", todo["activeForm"]}});
  const auto open = std::ranges::count_if(list.tasks, IsOpenTask);
  if (open == 0) list = {};
  return ToolResult::Success(
      Concat("The list is saved, with ", open, " of ", input["todos"].size(), " left to do."),
      {{"oldTodos", std::move(old)}, {"newTodos", input["todos"]}});
}

ToolResult CreateTask(TodoList& list, const Json& input) {
  const Json& task = AddTask(list, input);
  return ToolResult::Success(LineOfTask(task),
                             {{"task", MembersOf(task, {"id", "subject", "description"})}});
}

ToolResult UpdateTask(TodoList& list, const Json& input) {
  const Json& id = input["taskId"];
  Json facts{{"success", false}, {"taskId", id}, {"updatedFields", Json::array()}};
  if (const auto why = WhyNoUpdate(list, input)) {
    facts["error"] = *why;
    return ToolResult::Success(*why + ", so nothing was changed.", std::move(facts));
  }
  Json& task = *FindTask(list, id);
  const Json before = task["status"];
  facts.update({{"success", true}, {"updatedFields", ChangeTask(list, task, input)}});
  if (task["status"] != before) facts["statusChange"] = {{"from", before}, {"to", task["status"]}};
  std::string line = LineOfTask(task);
  if (task["status"] == "deleted") {
    facts["updatedFields"] = Ids{"deleted"};
    DeleteTask(list, id);
  }
  return ToolResult::Success(std::move(line), std::move(facts));
}

ToolResult GetTask(TodoList& list, const Json& input) {
  const Json* task = FindTask(list, input["taskId"]);
  if (task == nullptr)
    return ToolResult::Success("There is no task #" + StringMember(input, "taskId"),
                               {{"task", nullptr}});
  Json shown = MembersOf(*task, {"id", "subject", "description", "status", "blockedBy"});
  shown["blocks"] = Json::array();
  for (const Json& other : list.tasks) {
    if (WaitsFor(other, input["taskId"])) shown["blocks"].push_back(other["id"]);
  }
  const Json& metadata = Member(*task, "metadata");
  return ToolResult::Success(Concat(LineOfTask(*task), "\n", StringMember(*task, "description"),
                                    metadata.empty() ? "" : "\n" + DumpJson(metadata)),
                             {{"task", std::move(shown)}});
}

ToolResult ListTasks(TodoList& list, const Json&) {
  std::set<Json> done;
  for (const Json& task : list.tasks) {
    if (!IsOpenTask(task)) done.insert(task["id"]);
  }
  Json tasks = Json::array();
  Ids lines;
  for (const Json& task : list.tasks) {
    Json& shown =
        tasks.emplace_back(MembersOf(task, {"id", "subject", "status", "owner", "blockedBy"}));
    std::erase_if(shown["blockedBy"].get_ref<Json::array_t&>(),
                  [&](const Json& id) { return done.contains(id); });
    lines.push_back(LineOfTask(shown));
  }
  return ToolResult::Success(lines.empty() ? "The list is empty." : absl::StrJoin(lines, "\n"),
                             {{"tasks", std::move(tasks)}});
}

}  // namespace modrail::mods::todos
