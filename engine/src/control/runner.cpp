// The public face: each call hops to the runner's strand and back.

#include "modrail/runner.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>

#include "engine/src/agents/agents.hpp"
#include "engine/src/control/outside.hpp"
#include "engine/src/journal/run_on.hpp"
#include "engine/src/run/interjections.hpp"
#include "engine/src/run/opening.hpp"
#include "engine/src/run/run.hpp"
#include "engine/src/session/listeners.hpp"
#include "modrail/base/async.hpp"
#include "modrail/base/text.hpp"

namespace modrail {
namespace {

using engine::RunOn;

Task<Result<RunResult>> RunOnce(Task<Result<std::shared_ptr<engine::Leg>>> opening,
                                std::string prompt) {
  BOOST_OUTCOME_CO_TRY(CheckPrompt(prompt));
  BOOST_OUTCOME_CO_TRY(const auto leg, co_await std::move(opening));
  co_return co_await engine::RunAndClose(leg, {RunStarted{std::move(prompt)}});
}

Task<> CancelOpenRun(std::shared_ptr<engine::Leg> leg) {
  leg->run().Cancel();
  if (!leg->run().is_running() && leg->state().run_open())
    (void)co_await engine::RunLeg(leg, {.cancels = true});
}

Task<> TakeMessagesBetweenRuns(std::shared_ptr<engine::Leg> leg) {
  if (leg->run().is_closing() || leg->run().is_running() || leg->state().run_open()) co_return;
  co_await leg->TakeInbox();
  if (QueuedPromptOf(leg->state()) != nullptr) leg->run().Announce();
}

Task<> AwaitTurnOfQueuedPrompt(std::shared_ptr<engine::Leg> leg) {
  engine::RunControl& run = leg->run();
  while (!run.is_closing() && (run.is_running() || run.is_held() || leg->state().run_open() ||
                               QueuedPromptOf(leg->state()) == nullptr))
    co_await run.AwaitChange();
}

// Meanwhile it watches the inbox, since another session's message may be that prompt.
Task<bool> AwaitPromptOn(std::shared_ptr<engine::Leg> leg) {
  const std::function<Task<>()> on_round = [leg] { return TakeMessagesBetweenRuns(leg); };
  const auto watcher = Job::Start(leg->executor(), leg->driver().WatchInputs(on_round));
  const auto waiter = Job::Start(leg->executor(), AwaitTurnOfQueuedPrompt(leg), [watcher] {
    if (!watcher->done()) watcher->Cancel();
  });
  std::vector<std::shared_ptr<Job>> jobs{waiter, watcher};
  try {
    co_await Job::Join(std::move(jobs));
  } catch (...) {
    if (waiter->exception() || !IsCancellation(std::current_exception())) throw;
  }
  co_return !leg->run().is_closing();
}

Task<> AwaitQuietOn(std::shared_ptr<engine::Leg> leg) { co_await leg->run().AwaitRelease(); }

Task<> CloseUnattended(std::shared_ptr<engine::Leg> leg) {
  (void)co_await engine::CloseLeg(std::move(leg), "other");
}

// A script's next call comes a moment after the answer to its last.
Task<> AwaitLeftoversOn(std::shared_ptr<engine::Leg> leg, Duration patience) {
  constexpr std::chrono::milliseconds kLull{50};
  constexpr std::chrono::milliseconds kLookInterval{10};
  Clock& clock = leg->clock();
  const engine::Leftovers& left = leg->leftovers();
  const Duration start = clock.Elapsed();
  while (clock.Elapsed() - start < patience &&
         (left.open > 0 || (left.last_end && clock.Elapsed() - *left.last_end < kLull)))
    co_await clock.Sleep(kLookInterval);
}

template <class E>
void InterjectSoon(const std::shared_ptr<engine::Leg>& leg, const E& event) {
  asio::post(leg->executor(),
             [leg, fields = ToJson(event)] { engine::Interject(*leg, E::kName, fields); });
}

}  // namespace

RunResult ResultOf(std::string session_id, const SessionState& state) {
  const RunState& run = state.run.value();
  return {.session_id = std::move(session_id),
          .status = run.status,
          .result = run.progress.shown.value_or(run.text),
          .num_turns = run.steps,
          .num_tool_calls = run.tool_calls,
          .duration_ms = run.duration_ms,
          .usage = run.usage,
          .cost_usd = run.cost_known ? std::optional(run.cost_usd) : std::nullopt,
          .error = run.suspension ? run.suspension : run.error,
          .mod_failures = state.mod_failures,
          .exit_code = run.exit_code,
          .saw_external = state.saw_external};
}

Result<void> CheckPrompt(std::string_view prompt) {
  if (prompt.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    return Error{ErrorCode::kInvalidArgument, "the prompt is empty"};
  }
  if (prompt.size() <= kPromptBytesMax) return Ok();
  return Error{ErrorCode::kTooLarge,
               Concat("the prompt is larger than the limit of ", kPromptBytesMax, " bytes")};
}

Session::~Session() {
  if (leg_ && !leg_->run().is_closed()) {
    const asio::any_io_executor strand = leg_->executor();
    asio::co_spawn(strand, CloseUnattended(std::move(leg_)), asio::detached);
  }
}

const std::string& Session::id() const { return leg_->info().id; }

const SessionState& Session::state() const { return leg_->state(); }

std::vector<Listener> Session::Listeners() const { return engine::ListenersOf(*leg_); }

std::vector<CommandDefinition> Session::Commands() const {
  std::vector<CommandDefinition> commands;
  commands.reserve(leg_->wiring().commands.size());
  for (const auto& [name, command] : leg_->wiring().commands) commands.push_back(command);
  for (const auto& [name, command] : leg_->wiring().builtin_commands) {
    if (!leg_->wiring().commands.contains(name)) commands.push_back(command->definition);
  }
  return commands;
}

Task<Result<RunResult>> Session::Run(std::string prompt, std::string task_id) {
  return RunOn(leg_->executor(), engine::RunLeg(leg_, {.start = RunStarted{std::move(prompt)},
                                                       .task_id = std::move(task_id)}));
}

Task<Result<RunResult>> Session::Resume() {
  return RunOn(leg_->executor(), engine::RunLeg(leg_, {}));
}

Task<bool> Session::AwaitQueuedPrompt() { return RunOn(leg_->executor(), AwaitPromptOn(leg_)); }

Task<Result<RunResult>> Session::RunQueuedPrompt() {
  return RunOn(leg_->executor(), engine::RunLeg(leg_, {.takes_queued = true}));
}

Task<> Session::AwaitQuiet() {
  return asio::co_spawn(leg_->executor(), AwaitQuietOn(leg_), asio::use_awaitable);
}

Task<Result<RunResult>> Session::Compact(std::string instructions) {
  return RunOn(leg_->executor(), engine::RunLeg(leg_, {RunStarted{std::move(instructions), true}}));
}

Task<Result<EventAnswered>> Session::Raise(std::string event, Json fields, std::string cwd) {
  return RunOn(leg_->executor(), engine::RaiseFromOutside(leg_, {.event = std::move(event),
                                                                 .fields = std::move(fields),
                                                                 .cwd = std::move(cwd)}));
}

Task<> Session::AwaitLeftovers(std::chrono::milliseconds patience) {
  return asio::co_spawn(leg_->executor(), AwaitLeftoversOn(leg_, patience), asio::use_awaitable);
}

void Session::Interject(Notification notification) { InterjectSoon(leg_, notification); }

void Session::Interject(SessionActivity activity) { InterjectSoon(leg_, activity); }

void Session::Interject(SlashCall command) {
  InterjectSoon(leg_, CommandRun{.command = std::move(command.name),
                                 .args = std::move(command.args),
                                 .is_typed = true});
}

void Session::Cancel() {
  asio::post(leg_->executor(), [leg = leg_] { Job::Start(leg->executor(), CancelOpenRun(leg)); });
}

void Session::Yield() {
  asio::post(leg_->executor(), [leg = leg_] { leg->run().Yield(); });
}

Task<Result<void>> Session::Close(std::string reason) {
  return RunOn(leg_->executor(), engine::CloseLeg(leg_, std::move(reason)));
}

Runner::Runner(const asio::any_io_executor& executor, RunnerOptions options)
    : strand_(asio::make_strand(executor)),
      options_(std::make_shared<const RunnerOptions>(std::move(options))) {}

Task<Result<Session>> Runner::Open(SessionOptions options) const {
  return RunOn(strand_,
               [](Task<Result<std::shared_ptr<engine::Leg>>> opening) -> Task<Result<Session>> {
                 BOOST_OUTCOME_CO_TRY(auto leg, co_await std::move(opening));
                 co_return Session(std::move(leg));
               }(engine::OpenLeg(options_, jobs_, std::move(options), engine::TakeUpAgents)));
}

Task<Result<RunResult>> Runner::Run(SessionOptions options, std::string prompt) const {
  return RunOn(strand_,
               RunOnce(engine::OpenLeg(options_, jobs_, std::move(options), engine::TakeUpAgents),
                       std::move(prompt)));
}

}  // namespace modrail
