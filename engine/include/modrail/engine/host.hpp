#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "modrail/base/task.hpp"
#include "modrail/engine/agent.hpp"
#include "modrail/events/host_events.hpp"
#include "modrail/events/message.hpp"
#include "modrail/events/record.hpp"

namespace modrail {

namespace kernel {
class Frame;
}  // namespace kernel

struct Tool;

// In a replay, effects are served from the log; in a backtest, only those that are safe to repeat
// run. A mod that takes all through the host need not tell them apart.
enum class SessionMode { kLive, kReplay, kBacktest };

// What does not change while a session is open.
struct SessionInfo {
  std::string id;
  std::filesystem::path root;  // Absolute.
  // Never open one of these in this process: closing it would drop SQLite's locks on the log.
  std::vector<std::filesystem::path> log_files;
  std::optional<AgentIdentity> agent;  // If it is a subagent's.
  SessionMode mode = SessionMode::kLive;
};

// Work of a mod's own that may answer differently next time, such as reading a file.
struct Effect {
  std::string kind;  // Shown in the log, as in "file.read".
  Json request;      // What is asked for. Only a digest is stored.
  bool safe_to_repeat = false;
  std::function<Task<Result<Json>>()> perform;
};

// What a handler or a tool may ask of the engine, on the runner's executor. A handler's clock
// stops while it waits for an answer.
//
// When a run is resumed, an unfinished handler runs again and gets its earlier answers back. They
// are matched by the order in which it asks, so that order must not depend on chance.
//
// If the run is suspended, a call that waits never returns: the handler is destroyed where it
// stands.
//
// A refusal is returned, never thrown: as kRefused, or as the outcome's `deny`. A Host may be
// copied and kept, but is refused once its session has closed or the extension call that it came
// under has settled.
class Host {
 public:
  explicit Host(std::shared_ptr<kernel::Frame> frame) : frame_(std::move(frame)) {}

  const SessionInfo& session() const;
  // The session's model, as "PROVIDER/NAME".
  const std::string& model() const;
  // The agent's current directory.
  std::filesystem::path cwd() const;
  // The mod whose host call the present event was raised under, or "engine".
  std::string_view origin() const;

  // Makes an extension call: the run's own pipeline, with its hooks, vetoes and log, for one call
  // that stays out of the model's conversation. The calling handler does not see its events.
  Task<ToolOutcome> CallTool(std::string tool, Json input);
  Task<Result<std::vector<ToolDefinition>>> ListTools();

  // Runs a subagent to its end, in a session of its own under the same mods, rules and limits.
  // However it ends, that is a RunResult. An Error means that it did not start.
  Task<Result<RunResult>> RunAgent(AgentRequest request);
  // The session's own agent, and the subagents of its latest run since that last compacted.
  Task<Result<std::vector<AgentInfo>>> ListAgents();
  // All that the mods have registered, by name.
  std::vector<AgentDefinition> AgentTypes() const;

  // Replaces the tools that this mod added this way before. The model is told of them from its next
  // request. Unlike the others this is no event, and is not recorded: do it at each opening.
  Result<void> SetTools(std::vector<Tool> tools);

  // Asks one question outside the conversation: of `model`, which may be a role, or else of the
  // session's.
  Task<Result<Reply>> Complete(std::string prompt, std::string system = {},
                               const std::string& model = {});

  // The session's records after `after_seq`, a page at a time; none at the end.
  Task<Result<std::vector<Record>>> ReadRecords(std::int64_t after_seq);
  // The whole text of one of the last 1,000 results that context.check moved out.
  Task<Result<std::string>> ReadResult(std::string tool_use_id);
  // Adds a ModRecorded to the log. `name` is up to 64 letters, digits, `_`, `-` and `.`.
  Task<Result<void>> AddRecord(std::string name, Json data, std::int64_t version = 1);

  // Records and counts a failure of something that the handler ran and has dealt with itself, such
  // as a script. `refused` says whether that made it refuse the event.
  void ReportFailure(std::string_view event, std::string message, bool refused,
                     bool timed_out = false);

  // State lasts as long as the session. A mod may read any mod's, and writes its own.
  Task<Result<StateValue>> GetState(std::string key, std::optional<std::string> mod = {});
  Task<Result<StateChange>> SetState(std::string key, Json value,
                                     std::optional<std::int64_t> if_version = {});

  // Milliseconds since the Unix epoch.
  Task<Result<std::int64_t>> Now();
  Task<Result<void>> Sleep(std::chrono::milliseconds duration);

  // Tells the user, not the model.
  Task<Result<void>> Log(std::string text, Severity severity = Severity::kInfo);
  Task<Result<void>> ChangeDirectory(const std::filesystem::path& directory);

  // Performs `effect` and records its result. One that is not safe to repeat starts only once its
  // start is committed, and answers kOutcomeUnknown if the process died before it finished.
  Task<Result<Json>> Perform(Effect effect);

 private:
  std::shared_ptr<kernel::Frame> frame_;
};

}  // namespace modrail
