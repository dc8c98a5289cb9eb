#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "modrail/base/task.hpp"
#include "modrail/engine/host.hpp"
#include "modrail/events/message.hpp"
#include "modrail/events/schema.hpp"

namespace modrail {

struct ToolInvocation {
  std::string tool_use_id;
  Json input;  // It satisfies the tool's schema.
  // The same whenever this attempt at this call is made, and different for every other.
  std::string idempotency_key;
  bool is_reattached = false;  // See Tool::reattaches.
  std::string made_under;  // For an extension call: the id of the call that it comes under, if any.
};

// The session owns a registered tool, and keeps it alive while a call of it runs. Its functions are
// called on the runner's executor. The Host and the invocation that `run` is given live until its
// task ends. The engine undoes nothing that a failed or cancelled call has done.
struct Tool {
  std::string name;  // Up to 256 letters, digits, `_` and `-`.
  std::string description;
  Json input_schema = {{"type", "object"}};  // JSON Schema, draft 7. See ParseSchema.
  // A tool that is safe to repeat can also be suspended, as when a call of its own needs approval.
  // Read-only calls of one batch run together, and are safe to repeat.
  bool read_only = false;
  // Whether a call that a crash interrupted may run again. If not, its outcome is "unknown".
  bool safe_to_repeat = false;
  // Must not block: see RunBlocking. What it throws becomes an error result.
  std::function<Task<ToolResult>(Host&, const ToolInvocation&)> run;
  // Optional, pure. Puts valid input in the form that guards should judge, such as a full path.
  std::function<void(Json& input, const std::filesystem::path& cwd)> normalize;
  // Whether `run` checks its input itself, so that the schema is only shown to the model.
  bool checks_own_input = false;
  // Whether a subagent has it even if its definition lists other tools.
  bool for_every_agent = false;
  // For a read-only tool whose own calls may change things, as a subagent's do. It runs together
  // with others of its kind, but in order with plain reads.
  bool delegates = false;
  // For a tool whose work outlives this process, and can be found by its idempotency key. A call
  // that a crash interrupted is given to it again, with `is_reattached`. It must then give the
  // result of the first attempt, and never do the work twice.
  bool reattaches = false;
  // Whether another tool of its name takes its place. Otherwise the two are an error.
  bool gives_way = false;
  // For a read-only tool whose calls depend on their order. They do not run together with others.
  bool runs_alone = false;
  // For a tool that, like a handler, does nothing but through the host. Where mods are shared with
  // subagents a replay runs it, so that they hear its events. Its result is still the recorded one.
  bool only_asks_host = false;
  // Whether its mod keeps it from tool.offer until the model has searched for it. Other mods are
  // asked about it on tool.describe even so.
  bool is_deferred = false;
  // For such a tool: whether this input leaves a subagent at work. Then a replay always runs it.
  std::function<bool(const Json& input)> leaves_work;
  // The tool that this one calls for the model. An agent that lacks that one lacks this one too.
  std::string needs;
  // Whether it deals with the session as a whole. A script's call of it from within a subagent is
  // then made at the top.
  bool is_of_session = false;

  bool only_looks() const { return read_only && !delegates; }
};

}  // namespace modrail
