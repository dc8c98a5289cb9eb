#pragma once

// What each tool does to the list. These functions are pure. Inputs satisfy the tools' schemas, and
// structured results are those of Claude Code's tools.

#include "modrail/mod.hpp"

namespace modrail::mods::todos {

// The mod's state, so its names are permanent.
struct TodoList {
  std::vector<Json>
      tasks;  // With the members of TaskCreate's input, an id, a status and blockedBy.
  std::int64_t last_id = 0;
  MODRAIL_FIELDS(TodoList, tasks, last_id)
};

ToolResult WriteTodos(TodoList& list, const Json& input);
ToolResult CreateTask(TodoList& list, const Json& input);
ToolResult UpdateTask(TodoList& list, const Json& input);
ToolResult GetTask(TodoList& list, const Json& input);
ToolResult ListTasks(TodoList& list, const Json& input);

bool HasOpenTasks(const TodoList& list);

}  // namespace modrail::mods::todos
