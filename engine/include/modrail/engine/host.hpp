#pragma once

#include <any>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeindex>
#include <vector>

#include "modrail/base/task.hpp"
#include "modrail/engine/provider.hpp"
#include "modrail/engine/roster.hpp"
#include "modrail/events/host_events.hpp"
#include "modrail/events/message.hpp"
#include "modrail/events/mod_events.hpp"
#include "modrail/events/record.hpp"
#include "modrail/events/stations.hpp"
#include "modrail/events/system_events.hpp"
#include "modrail/events/task_news.hpp"
#include "modrail/kernel/handler.hpp"

namespace modrail {

namespace kernel {
class Frame;
}  // namespace kernel

struct Tool;

// In a replay, effects are served from the log; in a backtest, only those that are safe to repeat
// run. A mod that takes all through the host need not tell them apart.
enum class SessionMode { kLive, kReplay, kBacktest };

// Counts the releases whose built-in mods ask for other effects than the one before. A replay
// checks a session against the effects of the edition that recorded it.
inline constexpr int kEdition = 2;

// What does not change while a session is open.
struct SessionInfo {
  std::string id;
  std::filesystem::path root;  // Absolute.
  // Never open one of these in this process: closing it would drop SQLite's locks on the log.
  std::vector<std::filesystem::path> log_files;
  std::optional<AgentIdentity> agent;  // If it is a subagent's.
  SessionMode mode = SessionMode::kLive;
  std::chrono::milliseconds handler_budget{};
  std::string log_name;   // Tells its log from others. Empty if that ends with the process.
  std::string principal;  // Whose session it is; empty unless the embedder says.
  // What `mode` comes to, for a mod that keeps files of its own.
  bool is_recorded = true;       // If not, the session must leave nothing behind.
  bool performs_effects = true;  // If not, nothing need be prepared for one.
  int edition = kEdition;        // An earlier one only in a replay.
  // Tells it from every other session, in any log, and from its forks. It stays the same at each
  // opening, and is empty while the mods register.
  std::string fingerprint;
  std::shared_ptr<const Roster> roster = std::make_shared<Roster>();
  // Drawn for each opening that has a mod which is shared with subagents, and the same in its
  // replay.
  std::int64_t random_seed = 0;

  // The one T that all mods of this opening share, with those of its subagents. It is made by its
  // first use, and may outlive the session's close. Call this on the runner's executor.
  template <class T>
  std::shared_ptr<T> Shared() const {
    std::shared_ptr<void>& object = (*shared_objects)[typeid(T)];
    if (!object) object = std::make_shared<T>();
    return std::static_pointer_cast<T>(object);
  }

  using SharedObjects = std::map<std::type_index, std::shared_ptr<void>>;  // Internal.
  std::shared_ptr<SharedObjects> shared_objects = std::make_shared<SharedObjects>();
};

// What follows from a session's records, and may change while it is open.
struct SessionFacts {
  std::int64_t clears = 0;      // How often the conversation at the top was cleared.
  std::int64_t prompt_seq = 0;  // Of the start of the latest run at the top; 0 before the first.
  std::optional<std::string> effort;
  std::optional<std::int64_t> window_tokens;  // Of its model's context, if that is known.
};

// For Host::ReportFailure: it happened between events, so a replay takes it as it is recorded.
inline constexpr std::string_view kOutsideAnyEvent = "no event";

// Work of a mod's own that may answer differently next time, such as reading a file. A result whose
// member "contentOrigin" is "external" counts as a tool's of that origin does.
struct Effect {
  std::string kind;  // Shown in the log, as in "file.read".
  Json request;      // What is asked for. Only a digest is stored.
  bool safe_to_repeat = false;
  std::function<Task<Result<Json>>()> perform;
};

// Work that a tool has set going and that outlasts its call, such as a command.
struct BackgroundWork {
  BackgroundTask task;  // Its id must be new in the session.
  // Ends when there is news. It is called again after each that is kRunning, and is cancelled when
  // the session closes.
  std::function<Task<TaskNews>()> await_end;
  std::function<Task<Result<void>>()> stop;
  TaskNews news_if_lost;  // For the next opening, if this one ends before the work does.
  // Whether a run with no surface waits for it after its last answer. Then it must end by itself.
  bool is_awaited = false;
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
// under has settled. Once its handler has been given up on, as at the end of its budget, a request
// throws a cancellation instead.
//
// A Host keeps its session's memory alive, so the references and views that it gives are valid for
// as long as it lives. A record that a call adds is committed later: success does not mean that it
// is durable yet.
class Host {
 public:
  explicit Host(std::shared_ptr<kernel::Frame> frame) : frame_(std::move(frame)) {}

  const SessionInfo& session() const;
  // The session's model, as "PROVIDER/NAME".
  const std::string& model() const;
  // Those of that model's provider. A replay may have another, so act on them only in an effect.
  ProviderAbilities abilities() const;
  // The agent's current directory.
  std::filesystem::path cwd() const;
  SessionFacts facts() const;
  // The mod whose host call the present event was raised under, or "engine".
  std::string_view origin() const;
  Tier origin_tier() const;
  // "PROVIDER/NAME" for a role, an alias such as "haiku", or a name at the session's provider. A
  // name that means nothing there gives the session's model.
  std::string ModelFor(const std::string& name) const;
  // What mods have set with env.set, or with no value unset.
  std::map<std::string, std::optional<std::string>> variables() const;
  // The same for one of them, and cheap. It is empty if a mod has unset it.
  std::optional<std::string> variable(std::string_view name) const;
  // What the log masks by now, for a mod that keeps text somewhere else.
  const std::vector<std::string>& secrets() const;

  // Raises a host event, such as `FsRead{.path = "notes.md"}`, and gives its value. docs/events.md
  // lists them all; the methods below are short forms of some.
  template <HostEvent E>
  Task<Result<typename E::Value>> Request(E event) {
    event.origin = mod();
    return ValueOf<E>(Raise(E::kName, std::make_shared<const E>(std::move(event))));
  }
  // The same in JSON. Fails with kInvalidArgument for an unknown event, or fields that do not fit.
  Task<Result<Json>> Request(std::string_view event, Json fields);

  // Raises a classic event, such as TaskCreated, in the engine's name: every handler sees it, the
  // caller too. Without any, and in a session of the first edition, the answer is empty.
  template <class E>
  Task<typename E::Answer> Announce(E event) {
    return AnswerOf<E>(RaiseClassic(E::kName, std::make_shared<const E>(std::move(event))));
  }
  // Whether any handler waits for `event`. A replay with other mods may answer otherwise.
  bool HasHandlers(std::string_view event) const;

  // Makes an extension call: the run's own pipeline, with its hooks, vetoes and log, for one call
  // that stays out of the model's conversation. The calling handler does not see its events.
  Task<ToolOutcome> CallTool(std::string tool, Json input);
  Task<Result<std::vector<ToolDefinition>>> ListTools();
  // What tool.check and the vetoes would say of a call. No hook is asked, and nothing runs.
  Task<ToolCheck::Answer> CheckTool(std::string tool, Json input);

  // Raises command.run. A markdown command or a skill is queued as a prompt. "clear" and "compact"
  // are done on return: a timer waits for the turn's end, and a handler within the turn is
  // rejected.
  Task<CommandRun::Answer> RunCommand(std::string command, std::string args = {});

  // Queues a prompt as a script's `prompt.submit` does. It gets a turn of its own, unless the turn
  // or the opening waits for the caller. If `is_detached` says that nothing does, as in a timer,
  // this returns once the prompt has entered or was dropped, with what prompt.submit made of it.
  // Otherwise it returns at once. A text that names a command is refused.
  Task<Result<PromptSubmit::Answer>> SubmitPrompt(PromptQueue prompt, bool is_detached);

  // These change the session's own from the next request on, and are no events. `name` is as for
  // ModelFor, or "default". It fails with kNotFound if that means nothing, and otherwise if the
  // model cannot be used or PreModelSwitch blocks it.
  Task<Result<void>> ChooseModel(std::string name);
  // An empty `level` leaves it to the model. It fails with kInvalidArgument for an unknown one.
  Task<Result<void>> ChooseEffort(std::string level);

  // Runs a subagent to its end, in a session of its own under the same mods, rules and limits.
  // However it ends, that is a RunResult. An Error means that it did not start.
  Task<Result<RunResult>> RunAgent(AgentRequest request);
  // The same, but it returns once the subagent has been started. That works beside the run, which
  // takes it up after a crash. Unless the session has a surface, the run waits for it before it
  // ends.
  Task<Result<SpawnedAgent>> StartAgent(AgentRequest request);
  // Waits for the end of one that StartAgent gave. If that is suspended, so is this run. This is no
  // event, and takes no place in the order of the handler's calls.
  Task<Result<RunResult>> AwaitAgent(std::string agent_id);
  // Cancels a subagent of this session's, at any depth, by its id or its name. Fails with kNotFound
  // unless it is at work.
  Task<Result<void>> StopAgent(std::string agent);
  // The session's own agent, the subagents of its latest run since that last compacted, and those
  // beneath the ones that are at work.
  Task<Result<std::vector<AgentInfo>>> ListAgents();
  // All that the mods have registered, by name.
  std::vector<AgentDefinition> AgentTypes() const;
  // The one that `name` stands for. NAME will do for "MOD:NAME" while it fits only one.
  std::optional<AgentDefinition> FindAgentType(const std::string& name) const;

  // Lists `work` in Stop's `background_tasks`, and tells the model of its end once, in a prompt,
  // whatever becomes of this process. No run is begun for the news that it
  // was killed. This is no event. A replay takes the news from the log, and calls no function of
  // `work`.
  Result<void> Follow(BackgroundWork work);
  // Stops such work of this session's, or of a subagent's beneath it, and the model gets no news of
  // that. Fails with kNotFound unless it is under way.
  Task<Result<BackgroundTask>> StopTask(std::string id);

  // Replaces the tools that this mod added this way before. The model is told of them from its next
  // request. Unlike the others this is no event, and is not recorded: do it at each opening. If one
  // of them is not valid, the tools stay as they were.
  Result<void> SetTools(std::vector<Tool> tools);
  // The same for commands that stand for a prompt, which this mod expands at prompt.submit.
  void SetPromptCommands(std::vector<CommandDefinition> commands);
  // Puts `tool` in the place of this mod's own of that name, on the terms of SetTools. It fails
  // with kNotFound if there is none.
  Result<void> ReplaceTool(Tool tool);

  // Asks one question outside the conversation: of `model`, which may be a role, or else of the
  // session's.
  Task<Result<Reply>> Complete(std::string prompt, std::string system = {},
                               const std::string& model = {});

  // For a handler of turn.step: calls `next`, and `on_piece` for each piece of the reply as it
  // arrives. A provider that does not stream gives none.
  using PieceFunction = std::function<Task<>(const ReplyPiece&)>;
  Task<TurnStep::Answer> WatchStep(Next<TurnStep> next, TurnStep step, PieceFunction on_piece);
  // Its parts, for a handler that edits the stream. Give the outlet to `next`, and read it while
  // that runs; an empty list ends it. Each read is recorded. The handlers above and the user then
  // see only the pieces that are relayed, but it is the handler's answer that counts.
  std::shared_ptr<Outlet> OpenStream();
  Task<Result<std::vector<ReplyPiece>>> ReadStream(std::shared_ptr<Outlet> stream);
  void Relay(const ReplyPiece& piece);

  // The session's records after `after_seq`, a page at a time; none at the end. The newest may
  // not be committed yet.
  Task<Result<std::vector<Record>>> ReadRecords(std::int64_t after_seq);
  // The whole text of one of the last 1,000 results that context.check moved out.
  Task<Result<std::string>> ReadResult(std::string tool_use_id);
  // Adds a ModRecorded to the log. `name` is up to 64 letters, digits, `_`, `-` and `.`.
  Task<Result<void>> AddRecord(std::string name, Json data, std::int64_t version = 1);

  // Records and counts a failure of something that the handler ran and has dealt with itself, such
  // as a script. `refused` says whether that made it refuse the event.
  void ReportFailure(std::string_view event, std::string message, bool refused,
                     bool timed_out = false);
  // The same for a guard. With kAsk, a person decides on the call or the prompt.
  void ReportFailure(std::string_view event, std::string message, OnFailure course,
                     bool timed_out = false);

  // State lasts as long as the session. A mod may read any mod's, and writes its own.
  Task<Result<StateValue>> GetState(std::string key, std::optional<std::string> mod = {});
  Task<Result<StateChange>> SetState(std::string key, Json value,
                                     std::optional<std::int64_t> if_version = {});

  // Milliseconds since the Unix epoch.
  Task<Result<std::int64_t>> Now();
  Task<Result<void>> Sleep(std::chrono::milliseconds duration);

  // Calls `function` after `delay`, once or again and again, until the timer is cancelled or the
  // session closes. Each firing is a record, and a station of its own with a handler's budget. A
  // session has 1,000 timers at most, and one that repeats waits for 10 ms at least.
  //
  // What the function throws is recorded as a failure, and does not stop a timer that repeats.
  // Cancel a timer on the runner's executor; dropping its CancelTimer leaves it running.
  using TimerFunction = std::function<Task<>(Host&)>;
  using CancelTimer = std::function<void()>;
  CancelTimer After(std::chrono::milliseconds delay, TimerFunction function);
  CancelTimer Every(std::chrono::milliseconds delay, TimerFunction function);
  // Tells the user, not the model.
  Task<Result<void>> Log(std::string text, Severity severity = Severity::kInfo);
  Task<Result<void>> ChangeDirectory(const std::filesystem::path& directory);

  // Performs `effect` and records its result. One that is not safe to repeat starts only once its
  // start is committed, and answers kOutcomeUnknown if the process died before it finished. An
  // Error that it gives is recorded as its result. What it throws is thrown on, and leaves no
  // result.
  Task<Result<Json>> Perform(Effect effect);

  // For a handler within a subagent, of a mod that is shared: a host of the session at the top,
  // which outlasts the subagent. Its calls lie outside any run, as a timer's do. They are found
  // again by this handler's place, so take one for each handler, and keep it.
  Host AtTheTop() const;
  // The handler's clock stands still while the result lives, as it does during its own calls.
  std::shared_ptr<void> StopClock() const;
  // Chooses which of this mod's handlers hear the calls of this host and its copies from now on.
  // A replay must come to the same choice.
  void ChooseOwnHearing(OwnHearing hearing);

 private:
  const std::string& mod() const;
  // Gives an answer that has a value.
  Task<Result<std::any>> Raise(std::string_view event, std::shared_ptr<const void> input);

  // Gives nothing if nothing was raised.
  Task<std::any> RaiseClassic(std::string_view event, std::shared_ptr<const void> input);

  template <class E>
  static Task<typename E::Answer> AnswerOf(Task<std::any> raising) {
    std::any answer = co_await std::move(raising);
    if (!answer.has_value()) co_return typename E::Answer();
    co_return std::any_cast<typename E::Answer>(std::move(answer));
  }

  template <class E>
  static Task<Result<typename E::Value>> ValueOf(Task<Result<std::any>> raising) {
    Result<std::any> raised = co_await std::move(raising);
    if (!raised) co_return boost::outcome_v2::failure(std::move(raised).error());
    co_return boost::outcome_v2::success(
        std::move(*std::any_cast<typename E::Answer&>(raised.value()).value));
  }

  std::shared_ptr<kernel::Frame> frame_;
};

}  // namespace modrail
