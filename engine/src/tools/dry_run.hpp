#pragma once

// Putting a call to the gates without running it.

#include "modrail/engine/inspect.hpp"
#include "modrail/events/stations.hpp"
#include "modrail/kernel/bus.hpp"

namespace modrail::engine {

// What those who are no longer asked said to a call. The gates find it beneath them.
struct SaidBeneath {
  PreToolUse::Answer hooks;
  std::optional<ToolCheck::Answer> check;
  std::optional<CallDenied> refusal;
  bool is_outermost = false;  // The refusal came before any handler of its stage had the call.
};

struct Script {
  ToolUse use;
  std::optional<std::string> requested_by;
  std::optional<bool> read_only;  // By default as the session's tool of that name has it.
  std::optional<Json> rewritten;  // What the gates after PreToolUse see, unless a mod rewrites it.
  ToolResult result;              // What the tool would give.
  bool asks_handlers = true;      // Whether an ask goes on to PermissionRequest.
  SaidBeneath beneath;
  std::function<Task<>()> while_running;  // Awaited where the tool would run.
};

struct DryRun {
  Say say{Verdict::kRewrite};             // As it stays if a mod answers in the tool's place.
  std::optional<Json> input;              // What the tool would get, if it was reached.
  std::optional<std::string> allowed_by;  // The mod that allowed it outright, if one did.
  bool was_asked = false;
  std::optional<std::string> approved_by;  // The mod that answered an ask with a yes.
  ToolOutcome outcome;
};

Task<DryRun> DryRunCall(kernel::Scope scope, Script script);

// What tool.check and the vetoes say of `check`, whose tool and input alone need be set.
Task<ToolCheck::Answer> QueryCheck(kernel::Scope scope, ToolCheck check);

}  // namespace modrail::engine
