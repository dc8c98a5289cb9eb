#pragma once

// All that a program needs to embed the engine. See docs/embedding.md.

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <boost/asio/any_io_executor.hpp>

#include "modrail/base/async.hpp"
#include "modrail/base/clock.hpp"
#include "modrail/engine/control.hpp"
#include "modrail/engine/erasure.hpp"
#include "modrail/engine/history.hpp"
#include "modrail/engine/inspect.hpp"
#include "modrail/engine/key.hpp"
#include "modrail/engine/replay.hpp"
#include "modrail/events/state.hpp"
#include "modrail/mod.hpp"
#include "modrail/persistence/event_store.hpp"
#include "modrail/persistence/sqlite_store.hpp"

namespace modrail {

// All are optional, and are called on the runner's executor. If one throws, the session stops. What
// they are given is valid only during the call.
struct Subscriber {
  std::function<void(const Record&)> on_record;  // In order, and only once it is committed.
  TextSink on_text;
  // As `on_record`, for the sessions of subagents at any depth.
  std::function<void(const std::string& agent_id, const Record&)> on_agent_record;
};

struct RunnerOptions {
  std::shared_ptr<EventStore> store;
  // Handlers wrap each other in this order: `mods`, a session's own, then `builtin_mods`.
  std::vector<Mod> mods;
  std::vector<Mod> builtin_mods;
  // A handler's own time, outside `next` and host calls, for one event.
  std::chrono::milliseconds handler_budget = std::chrono::seconds(10);
  std::shared_ptr<Clock> clock = Clock::System();
  int agent_depth_max = 3;  // Subagents within subagents.
};

// Which settings of a session's last opening do not carry over. Its principal always does.
enum class Forgets { kNothing, kLimits, kSettings };

struct SessionOptions {
  // A session to continue or to create: up to 128 letters, digits, `_`, `-` and `.`, beginning
  // with a letter or digit. If empty, one is made up.
  std::string id;
  // What is left unset is as at the last opening. A new session needs a model; its `root`
  // defaults to the process's directory.
  SessionSettings settings;
  std::vector<Mod> mods;
  Subscriber subscriber;
  // Gives the model, effort and system prompt that `settings` does not. For a new session it
  // defaults to "main".
  std::optional<std::string> role;
  Forgets forgets = Forgets::kNothing;
};

// The result of the latest run in `state`, which must have one.
RunResult ResultOf(std::string session_id, const SessionState& state);

inline constexpr std::size_t kPromptBytesMax = 16 * 1024 * 1024;

// Fails for a prompt that no run can start with: a blank one, or one past the limit.
Result<void> CheckPrompt(std::string_view prompt);

// An open session, which no one else can write to. Any thread may call it. It must not outlive
// the runner's execution context. A task that it has given keeps alive what it needs, and completes
// on the executor that awaits it. One that was moved from may only be destroyed.
class Session {
 public:
  Session(Session&&) noexcept = default;
  Session& operator=(Session&&) = delete;
  // Closes it in the background, if Close was not called.
  ~Session();

  const std::string& id() const;
  // Ahead of the log by what is not yet committed. Read it on the runner's executor, or while
  // nothing is running.
  const SessionState& state() const;
  // What its mods wait for, outermost first. Call it where `state` may be read.
  std::vector<Listener> Listeners() const;
  // The slash commands that its mods have registered, by name. Call it there too.
  std::vector<CommandDefinition> Commands() const;

  // Works `prompt` to an end, or until it is suspended. Either is a RunResult. An Error means that
  // it did not start, or that the log could not be written: then close the session, and open it
  // again to resume. Cancelling the task has the effect of Cancel.
  // The prompt "/clear" empties the conversation, and asks no model.
  // With `task_id` it is the run of that task of the store's TaskQueue.
  Task<Result<RunResult>> Run(std::string prompt, std::string task_id = {});
  // Goes on with a run that was suspended or interrupted. For one that has ended, gives its result
  // again.
  Task<Result<RunResult>> Resume();

  // Returns once a prompt that a mod has queued, as from a timer, waits and no run is open; or,
  // with false, once the session closes. Whoever keeps a session open awaits it beside the user's
  // input, and may cancel it. A prompt that nobody runs stays in the log, and steers the next run.
  Task<bool> AwaitQueuedPrompt();
  // Runs the oldest such prompt, as Run would. Fails with kNotFound if there is none.
  Task<Result<RunResult>> RunQueuedPrompt();
  // Returns once no mod is compacting or clearing the conversation. Run waits for that by itself.
  Task<> AwaitQuiet();
  // Returns once the host calls that mods have begun within a run, and not awaited, have ended, or
  // after `patience`. Those that only wait, as a sleep does, do not count. Close cancels them all.
  Task<> AwaitLeftovers(std::chrono::milliseconds patience);

  // A run that only compacts the conversation. Its result is the summary.
  Task<Result<RunResult>> Compact(std::string instructions = {});
  // Puts one event to the mods from outside the loop, and records that. No run may be open. No tool
  // or model is at its bottom: `tool.call` meets every gate and then gets an empty result. Fields
  // that are left out have their defaults. `cwd`, if given, becomes the agent's directory.
  Task<Result<EventAnswered>> Raise(std::string event, Json fields, std::string cwd = {});

  // These three put an event to the mods soon, beside whatever is running, and record that. A
  // command's text is shown as a notice.
  void Interject(Notification notification);
  void Interject(SessionActivity activity);
  void Interject(SlashCall command);

  // Ends the open run as cancelled, with every call answered. The session stays usable.
  void Cancel();
  // Suspends the run before its next step, now or whenever one starts, so that another process can
  // take it up. If it is a task's, any worker may at once.
  void Yield();

  // Cancels any run, raises SessionEnd and lets the session go. It is closed even after an Error,
  // which means that its last records may be lost, or that the store could not release its lock.
  Task<Result<void>> Close(std::string reason = "other");

 private:
  friend class Runner;
  explicit Session(std::shared_ptr<engine::Leg> leg) : leg_(std::move(leg)) {}

  std::shared_ptr<engine::Leg> leg_;
};

// Runs any number of sessions at once, all on one strand of the executor, so mods need no locks.
// It never blocks that executor. Any thread may call it, and its sessions may outlive it. They
// share the ownership of its options, and so of the store. The executor's context must outlive them
// all.
class Runner {
 public:
  Runner(const asio::any_io_executor& executor, RunnerOptions options);

  // Loads the session, registers the mods and takes its lock. Fails with kBusy, kMiswired,
  // kInvalidArgument, or what the store or the model's provider objects to. A failure releases the
  // lock. The mods, the settings and the model are checked before anything is written.
  Task<Result<Session>> Open(SessionOptions options) const;
  // Opens, runs one prompt, and closes.
  Task<Result<RunResult>> Run(SessionOptions options, std::string prompt) const;

  const asio::any_io_executor& executor() const { return strand_; }

 private:
  asio::any_io_executor strand_;
  std::shared_ptr<const RunnerOptions> options_;
  JobPool jobs_;  // One for all sessions, so that none keeps idle coroutines of its own.
};

}  // namespace modrail
