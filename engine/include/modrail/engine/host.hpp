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
#include "modrail/events/host_events.hpp"
#include "modrail/events/message.hpp"
#include "modrail/events/record.hpp"

namespace modrail {

namespace kernel {
class Frame;
}  // namespace kernel

struct Tool;

// What does not change while a session is open.
struct SessionInfo {
  std::string id;
  std::filesystem::path root;  // Absolute.
  // Never open one of these in this process: closing it would drop SQLite's locks on the log.
  std::vector<std::filesystem::path> log_files;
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
  Task<Result<std::vector<AgentInfo>>> ListAgents();

  // Replaces the tools that this mod added this way before. The model is told of them from its next
  // request. Unlike the others this is no event, and is not recorded: do it at each opening.
  Result<void> SetTools(std::vector<Tool> tools);

  // Asks `model`, or else the session's, one question outside the conversation.
  Task<Result<Reply>> Complete(std::string prompt, std::string system = {},
                               const std::string& model = {});

  // The session's records after `after_seq`, a page at a time; none at the end.
  Task<Result<std::vector<Record>>> ReadRecords(std::int64_t after_seq);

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
