#pragma once

// What a hook meant by its exit status and output.

#include <optional>
#include <string>
#include <vector>

#include "mods/hooks/execute.hpp"

namespace modrail::mods::hooks {

// The part of a verdict that goes on the bus, under the names that the classic answers have.
struct BusAnswer {
  std::optional<Decision> decision;   // On PreToolUse and PermissionRequest.
  std::optional<std::string> reason;  // For `decision`.
  std::optional<std::string> block;   // On other events.
  std::optional<std::string> halt;
  std::optional<Json> updated_input;
  std::optional<ToolResult> updated_output;
  std::vector<Json> updated_permissions;
  std::vector<std::string> context;
  std::optional<std::string> session_title;
  std::optional<std::string> action;  // These two are for an MCP server's question.
  Json content;
  std::optional<std::string> worktree_path;
  std::optional<std::string> display_content;
  MODRAIL_FIELDS(BusAnswer, decision, reason, block, halt, updated_input, updated_output,
                 updated_permissions, context, session_title, action, content, worktree_path,
                 display_content)
};

struct Verdict : BusAnswer {
  std::vector<std::string> notices;     // For the user.
  std::vector<std::string> unhonoured;  // The members of its answer that do nothing.
  Json watch_paths;
  std::optional<std::string> failure;  // The hook did not work, or some of its answer is lost.
  OnFailure failure_course = OnFailure::kAllow;  // What comes of `failure`.

  // Takes in the verdict of a hook that comes later in the configuration.
  void Merge(Verdict later);
};

// `event` is the event's fields as the bus has them.
Verdict Interpret(const Hook& hook, const Execution& execution, const Json& event);

}  // namespace modrail::mods::hooks
