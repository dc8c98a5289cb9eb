#include "mods/workspace/monitor.hpp"

#include <absl/cleanup/cleanup.h>

#include "modrail/base/text.hpp"
#include "mods/workspace/tools.hpp"

namespace modrail::mods::workspace {
namespace {

constexpr double kUsualWatchMs = 300'000;
constexpr double kLongestWatchMs = 600'000;

ToolResult ResultOfWatch(const ToolOutcome& outcome, const Watch& watch) {
  if (outcome.deny) return ToolResult::Failure(*outcome.deny);
  // A mod may have answered for Bash.
  const std::string id =
      outcome.ok() ? StringMember(outcome.result->structured, "backgroundTaskId") : "";
  if (id.empty()) return ToolResult::Failure(outcome.text());
  return ToolResult::Success(
      Concat("Watching as the task ", id, ", for ", watch.timeout_ms,
             " ms at most. You will be told of its lines and of its end, so do not poll."),
      {{"taskId", id}, {"timeoutMs", watch.timeout_ms}, {"persistent", false}});
}

Task<ToolResult> StartWatch(const std::shared_ptr<Watches>& watches, Host& host,
                            const ToolInvocation& call) {
  const double timeout_ms =
      std::min(call.input.value("timeout_ms", kUsualWatchMs), kLongestWatchMs);
  const Watch watch{call.tool_use_id, static_cast<std::int64_t>(timeout_ms)};
  watches->insert_or_assign(call.tool_use_id, watch);
  const absl::Cleanup forget = [&] { watches->erase(call.tool_use_id); };
  const Json input{{"command", StringMember(call.input, "command")},
                   {"description", StringMember(call.input, "description")},
                   {"run_in_background", true}};
  const ToolOutcome outcome = co_await host.CallTool("Bash", input);
  co_return WithNotes(ResultOfWatch(outcome, watch), outcome.context);
}

}  // namespace

Tool MonitorTool(std::shared_ptr<Watches> watches) {
  Json schema = ObjectSchema(R"json({
      "command": {"type": "string", "minLength": 1},
      "description": {"type": "string"},
      "timeout_ms": {"type": "number", "minimum": 1000, "description": "300000 by default."}})json",
                             {"command"});
  // Skills that were written for Claude Code may tell the model of further inputs.
  schema.erase("additionalProperties");
  return {
      .name = "Monitor",
      .description = "Runs a command in the background, and tells you of each line that it prints.",
      .input_schema = std::move(schema),
      .read_only = true,  // It is the call of Bash that is judged.
      .run = std::bind_front(StartWatch, std::move(watches)),
      // Mods count on there being a description.
      .normalize = [](Json& input,
                      const std::filesystem::path&) { input.emplace("description", ""); },
      .delegates = true,
      .runs_alone = true,
      .only_asks_host = true,
      .leaves_work = [](const Json&) { return true; },
      .needs = "Bash"};
}

}  // namespace modrail::mods::workspace
