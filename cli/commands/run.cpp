// `run`, `resume` and `compact`.

#include <absl/strings/ascii.h>
#include <unistd.h>

#include <csignal>

#include <boost/asio/signal_set.hpp>

#include "cli/commands/flags.hpp"
#include "cli/ids.hpp"
#include "cli/leftovers.hpp"
#include "cli/project.hpp"
#include "cli/terminal/approver.hpp"
#include "cli/terminal/keyboard.hpp"
#include "cli/terminal/live_view.hpp"
#include "modrail/base/async.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

// Turns a signal into the cancellation of whatever is being waited for, so that child processes
// end and the log is left in order.
class Interrupts {
 public:
  explicit Interrupts(const asio::any_io_executor& executor)
      : signals_(executor, SIGINT, SIGTERM), changed_(executor) {
    // Under nohup the hang-up is meant to be ignored.
    if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) signals_.add(SIGHUP);
    Listen();
  }

  // Gives nothing if a cancellation was thrown out of `task`.
  template <class T>
  Task<std::optional<T>> Guard(Task<T> task) {
    std::optional<T> result;
    job_ = Job::Start(signals_.get_executor(), StoreResult(std::move(task), result),
                      [this] { changed_.NotifyAll(); });
    while (!job_->done()) co_await changed_.Wait();
    if (job_->exception() && !IsCancellation(job_->exception()))
      std::rethrow_exception(job_->exception());
    co_return result;
  }

  // Ctrl-C ends only the run in progress; the other signals end the program.
  bool must_exit() const { return must_exit_; }

 private:
  void Listen() {
    signals_.async_wait([this, alive = std::weak_ptr(alive_)](auto error, int number) {
      if (error || alive.expired()) return;
      must_exit_ = must_exit_ || number != SIGINT;
      if (job_) job_->Cancel();
      Listen();
    });
  }

  asio::signal_set signals_;
  Condition changed_;
  std::shared_ptr<Job> job_;
  bool must_exit_ = false;
  std::shared_ptr<int> alive_ = std::make_shared<int>();
};

Result<void> ResolvePrompt(Arguments& arguments) {
  if (arguments.command != "run") return Ok();
  if (!arguments.prompt && isatty(STDIN_FILENO) == 0) arguments.prompt = ReadStdin(kPromptBytesMax);
  return arguments.prompt ? CheckPrompt(*arguments.prompt) : Ok();
}

// Fills in what the session last ran with, and loads the configuration that that means.
Task<Result<mods::Configuration>> Configure(EventStore& store, Arguments& arguments) {
  const auto loaded = co_await LoadSettings(store, arguments.session_id);
  if (!loaded && (loaded.error().code != ErrorCode::kNotFound || arguments.command != "run"))
    co_return loaded.error();
  co_return ConfigureSession(arguments, loaded ? loaded.value() : SessionSettings());
}

Task<Result<std::vector<Mod>>> ChooseMods(const Arguments& arguments,
                                          const mods::Configuration& configuration,
                                          LiveView& view) {
  const bool trusted = co_await IsTrusted(arguments.settings.root, configuration, arguments.trust);
  const bool asks = arguments.flags.on_ask.value_or("prompt") == "prompt" && HasTerminal();
  const Person person = asks ? PersonAtTerminal([&view] { view.EndLine(); }) : Person();
  BOOST_OUTCOME_CO_TRY(std::vector<Mod> all, configuration.Mods(trusted, person.approver));

  all.push_back({kFrontMod, [ask = person.ask](Registrar& on, const Json&) {
                   if (ask) on.Serve<UiAsk>(ask);
                 }});
  co_return WithLinkedMods(arguments, std::move(all));
}

int ExitStatusOf(const RunResult& result) {
  if (result.status == RunStatus::kCancelled) return kExitInterrupted;
  if (result.status == RunStatus::kSuspended) return kExitSuspended;
  return result.exit_code.value_or(result.status == RunStatus::kCompleted ? kExitDone
                                                                          : kExitFailed);
}

// Gives the exit status if the command ends without opening the session, which would need a key
// and would record this command's flags.
Task<Result<std::optional<int>>> SettleUnopened(EventStore& store, const Arguments& arguments,
                                                LiveView& view) {
  const std::string& id = arguments.session_id;
  const auto status = co_await LoadStatus(store, id);
  if (!status || !status.value()) co_return std::optional<int>();
  const bool suspended = status.value() == RunStatus::kSuspended;
  const bool open = suspended || status.value() == RunStatus::kRunning;
  if (arguments.command == "resume" && !open) {
    BOOST_OUTCOME_CO_TRY(const SessionState state, co_await LoadSession(store, id));
    const RunResult result = ResultOf(id, state);
    co_await ClearEnvironmentAway(store, id);
    view.ShowResult(result);
    co_return std::optional(ExitStatusOf(result));
  }
  if (arguments.command != "resume" && open) {
    BOOST_OUTCOME_CO_TRY(const auto entries, co_await store.List({id}));
    if (std::ranges::none_of(entries, &SessionEntry::locked)) {
      co_return Error{ErrorCode::kConflict, Concat("the session's last run ",
                                                   suspended ? "is suspended" : "was interrupted",
                                                   "; first finish it with: modrail resume ", id,
                                                   ", or end it with: modrail cancel ", id)};
    }
  }
  co_return std::optional<int>();
}

// A mistyped name must not pass for the session that was meant.
Task<std::string> NoticeOfNewSession(EventStore& store, const Arguments& arguments) {
  const std::string& id = arguments.session_id;
  if (arguments.command != "run" || id.empty()) co_return "";
  const auto known = co_await store.List({id});
  if (!known || !known.value().empty()) co_return "";
  const std::string others = co_await SessionsThatBeginSo(store, id);
  co_return Printable(
      Concat("Starting a new session \"", id, "\".", others.empty() ? "" : " ", others,
             others.empty() ? "" : "; to continue a session, give its whole id.", "\n"));
}

// A subagent is resumed through the session at the top.
Task<> NameTheRoot(EventStore& store, Arguments& arguments) {
  const auto agent = co_await LoadAgentIdentity(store, arguments.session_id);
  if (agent && agent.value()) arguments.session_id = agent.value()->root_id;
}

// A prompt for `resume` starts the next run, unless one is open, which it then steers.
Task<Result<void>> PlacePrompt(EventStore& store, Arguments& arguments) {
  if (!arguments.prompt) co_return Ok();
  BOOST_OUTCOME_CO_TRY(CheckPrompt(*arguments.prompt));
  BOOST_OUTCOME_CO_TRY(const auto status, co_await LoadStatus(store, arguments.session_id));
  if (status != RunStatus::kRunning && status != RunStatus::kSuspended) arguments.command = "run";
  co_return Ok();
}

// One open session, driven from the command line.
struct Conversation {
  EventStore& store;
  Session& session;
  LiveView& view;
  Interrupts& interrupts;
  std::optional<RunResult> unshown;

  Task<> ShowResult() {
    if (!unshown) co_return;
    const RunResult result = *std::exchange(unshown, std::nullopt);
    std::vector<PendingApproval> pending;
    if (result.status == RunStatus::kSuspended) {
      if (auto listed = co_await ListApprovals(store, session.id()))
        pending = std::move(listed).value();
    }
    view.ShowResult(result, pending);
  }

  // "/compact" is the one command that is the program's own.
  Task<Result<RunResult>> Start(const std::string& prompt) {
    constexpr std::string_view kCompact = "/compact";
    const std::string text(absl::StripAsciiWhitespace(prompt));
    if (text != kCompact && !text.starts_with(Concat(kCompact, " "))) return session.Run(prompt);
    return session.Compact(text.substr(std::min(kCompact.size() + 1, text.size())));
  }

  Task<Result<int>> Work(Task<Result<RunResult>> run) {
    auto result = co_await interrupts.Guard(std::move(run));
    if (!result) co_return kExitInterrupted;
    BOOST_OUTCOME_CO_TRY(unshown, std::move(*result));
    co_return ExitStatusOf(*unshown);
  }

  Task<Result<int>> PromptLoop() {
    const LongLines long_lines(co_await asio::this_coro::executor);
    PrintDiagnostic("Type a prompt. Ctrl-C stops a run, and Ctrl-D leaves.\n");
    while (!interrupts.must_exit()) {
      const auto line = co_await interrupts.Guard(ReadTerminalLine("> "));
      if (!line || !*line) {
        PrintDiagnostic("\n");
        co_return line ? kExitDone : kExitInterrupted;
      }
      if (const auto fits = CheckPrompt(**line); !fits) {
        if (fits.error().code == ErrorCode::kTooLarge) Report(fits.error());
        continue;
      }
      BOOST_OUTCOME_CO_TRY(const int status, co_await Work(Start(**line)));
      if (status == kExitSuspended) co_return status;
      co_await ShowResult();
    }
    co_return kExitInterrupted;
  }

  Task<Result<RunResult>> Resume(std::optional<std::string> steering) {
    if (steering) {
      BOOST_OUTCOME_CO_TRY(co_await SteerRun(store, session.id(), *steering));
    }
    co_return co_await session.Resume();
  }

  Task<Result<int>> Follow(const Arguments& arguments) {
    if (arguments.command == "resume") return Work(Resume(arguments.prompt));
    if (arguments.command == "compact") return Work(session.Compact(arguments.prompt.value_or("")));
    return arguments.prompt ? Work(Start(*arguments.prompt)) : PromptLoop();
  }
};

Task<Result<int>> RunCommand(Arguments arguments) {
  std::signal(SIGPIPE, SIG_IGN);  // A reader that leaves must not kill a run halfway.
  BOOST_OUTCOME_CO_TRY(ResolvePrompt(arguments));
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, arguments.command == "run"));

  if (arguments.command == "resume") {
    co_await NameTheRoot(*store, arguments);
    BOOST_OUTCOME_CO_TRY(co_await PlacePrompt(*store, arguments));
  }
  LiveView view(arguments.output_format);
  BOOST_OUTCOME_CO_TRY(const auto settled, co_await SettleUnopened(*store, arguments, view));
  if (settled) co_return *settled;

  BOOST_OUTCOME_CO_TRY(const auto configuration, co_await Configure(*store, arguments));
  // It may wait in the inbox, which the engine does not mask.
  if (arguments.command == "resume" && arguments.prompt)
    arguments.prompt = MaskSecrets(*arguments.prompt, configuration.Secrets());
  BOOST_OUTCOME_CO_TRY(auto all_mods, co_await ChooseMods(arguments, configuration, view));

  const std::string notice = co_await NoticeOfNewSession(*store, arguments);
  const auto executor = co_await asio::this_coro::executor;
  const Runner runner(executor, {.store = store, .builtin_mods = std::move(all_mods)});
  Interrupts interrupts(executor);
  auto opened = co_await interrupts.Guard(
      runner.Open({.id = arguments.session_id,
                   .settings = arguments.settings,
                   .subscriber = view.subscriber(),
                   .role = arguments.role,
                   .forgets = arguments.forgets_limits ? Forgets::kLimits : Forgets::kNothing}));
  if (!opened) co_return kExitInterrupted;
  BOOST_OUTCOME_CO_TRY(Session session, std::move(*opened));
  PrintDiagnostic(notice);

  Conversation conversation{*store, session, view, interrupts};
  Result<int> status = co_await conversation.Follow(arguments);
  const bool interactive = arguments.command == "run" && !arguments.prompt;
  const auto closed =
      co_await interrupts.Guard(session.Close(interactive ? "prompt_input_exit" : "other"));
  co_await conversation.ShowResult();  // Only now, so that it follows the last record.
  if (status && closed && !*closed) co_return closed->error();
  co_return status;
}

constexpr const char* kRunFooter = R"(Models:
  anthropic/NAME  needs ANTHROPIC_API_KEY; ANTHROPIC_BASE_URL picks another server
  openai/NAME     needs OPENAI_API_KEY, or OPENAI_BASE_URL for any compatible server
  script/FILE     plays a JSON array of {"text", "tool_calls": [{"name", "input"}]}

Examples:
  modrail run --model anthropic/claude-sonnet-5-5 --session fix \
      --permission-mode bypassPermissions "Mend the failing test"
  modrail run --session fix "Now add a test for the empty case"
  git diff | OPENAI_BASE_URL=http://localhost:11434/v1 modrail run --model openai/qwen3)";

}  // namespace

void DefineRun(CLI::App& app, Arguments& arguments) {
  CLI::App& run = AddCommand(app, arguments, "run", RunCommand,
                             "Work on a prompt in the current directory", kRunFooter);
  run.add_option("prompt", arguments.prompt,
                 "If absent, read from stdin; a terminal gets a prompt loop");
  run.add_option("--session", arguments.session_id,
                 "A session to continue, or a name for a new one")
      ->type_name("ID");
  AddRunFlags(run, arguments);

  CLI::App& resume = AddCommand(app, arguments, "resume", RunCommand,
                                "Go on with a run that was suspended or interrupted",
                                "Example:\n  modrail resume fix");
  resume.add_option("session", arguments.session_id, "The session's id")->required();
  resume.add_option("prompt", arguments.prompt,
                    "Steers the open run or, if that has ended, starts the next");
  AddRunFlags(resume, arguments);

  CLI::App& compact = AddCommand(
      app, arguments, "compact", RunCommand, "Replace a session's older messages by a summary",
      "Example:\n  modrail compact fix \"Keep the list of failing tests\"");
  compact.add_option("session", arguments.session_id, "The session's id")->required();
  compact.add_option("instructions", arguments.prompt, "What the summary should keep");
  AddRunFlags(compact, arguments);
}

}  // namespace modrail::cli
