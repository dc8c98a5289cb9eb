// `run` and `resume`.

#include <unistd.h>

#include <csignal>
#include <iostream>

#include <boost/asio/signal_set.hpp>

#include "cli/command.hpp"
#include "cli/live_view.hpp"
#include "cli/terminal.hpp"
#include "modrail/base/async.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/builtin.hpp"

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

// Stops just past the limit, so that an endless pipe is refused and not swallowed.
std::string ReadPromptFromStdin() {
  std::string text;
  for (std::array<char, 65536> buffer; std::cin && text.size() <= kPromptBytesMax + 3;) {
    std::cin.read(buffer.data(), buffer.size());
    text.append(buffer.data(), std::cin.gcount());
  }
  return std::string(WithoutBom(text));
}

Result<void> ResolvePrompt(Arguments& arguments) {
  if (arguments.command == "resume") return Ok();
  if (!arguments.prompt && isatty(STDIN_FILENO) == 0) arguments.prompt = ReadPromptFromStdin();
  return arguments.prompt ? CheckPrompt(*arguments.prompt) : Ok();
}

// Fills in what the session last ran with. The engine does so for all but the program's own flags.
Task<Result<void>> ResolveSettings(EventStore& store, Arguments& arguments) {
  SessionSettings& settings = arguments.settings;
  auto last = co_await LoadSettings(store, arguments.session_id);
  if (last) {
    settings.embedder = last.value().embedder;
  } else if (last.error().code != ErrorCode::kNotFound || arguments.command == "resume") {
    co_return last.error();
  } else if (settings.model.empty()) {
    co_return Error{ErrorCode::kInvalidArgument,
                    "a new session needs --model: anthropic/NAME, openai/NAME or script/FILE"};
  }
  if (arguments.permission_mode) {
    if (!settings.embedder.is_object()) settings.embedder = Json::object();
    settings.embedder["permission_mode"] = *arguments.permission_mode;
  }
  constexpr std::string_view kScript = "script/";
  if (settings.model.starts_with(kScript) && settings.model != kScript) {
    settings.model =
        Concat(kScript, std::filesystem::absolute(settings.model.substr(kScript.size())).string());
  }
  co_return Ok();
}

std::vector<Mod> BuiltinMods(const SessionSettings& settings) {
  const Json& mode = Member(settings.embedder, "permission_mode");
  std::vector<Mod> all{mods::Permissions({{"mode", mode}}), mods::Workspace(),
                       mods::SystemPrompt()};
  for (Mod& provider : mods::Providers()) all.push_back(std::move(provider));
  return all;
}

int ExitStatusOf(const RunResult& result) {
  if (result.status == RunStatus::kCancelled) return kExitInterrupted;
  return result.status == RunStatus::kCompleted ? kExitDone : kExitFailed;
}

// Gives the exit status if the command ends without opening the session, which would need a key
// and would record this command's flags.
Task<Result<std::optional<int>>> SettleUnopened(EventStore& store, const Arguments& arguments,
                                                LiveView& view) {
  const std::string& id = arguments.session_id;
  const auto status = co_await LoadStatus(store, id);
  if (!status || !status.value()) co_return std::optional<int>();
  if (arguments.command == "resume" && status.value() != RunStatus::kRunning) {
    BOOST_OUTCOME_CO_TRY(const SessionState state, co_await LoadSession(store, id));
    const RunResult result = ResultOf(id, state);
    view.ShowResult(result);
    co_return std::optional(ExitStatusOf(result));
  }
  if (arguments.command == "run" && status.value() == RunStatus::kRunning) {
    BOOST_OUTCOME_CO_TRY(const auto entries, co_await store.List());
    if (std::ranges::none_of(
            entries, [&](const SessionEntry& each) { return each.id == id && each.held; })) {
      co_return Error{
          ErrorCode::kConflict,
          Concat("the session's last run was interrupted; first finish it with: modrail resume ",
                 id)};
    }
  }
  co_return std::optional<int>();
}

// One open session, driven from the command line.
struct Conversation {
  Session& session;
  LiveView& view;
  Interrupts& interrupts;
  std::optional<RunResult> unshown;

  void ShowResult() {
    if (unshown) view.ShowResult(*std::exchange(unshown, std::nullopt));
  }

  Task<Result<int>> Work(Task<Result<RunResult>> run) {
    auto result = co_await interrupts.Guard(std::move(run));
    if (!result) co_return kExitInterrupted;
    BOOST_OUTCOME_CO_TRY(unshown, std::move(*result));
    co_return ExitStatusOf(*unshown);
  }

  Task<Result<int>> PromptLoop() {
    PrintDiagnostic("Type a prompt. Ctrl-C stops a run, and Ctrl-D leaves.\n");
    while (!interrupts.must_exit()) {
      PrintDiagnostic("> ");
      const auto line = co_await interrupts.Guard(ReadTerminalLine());
      if (!line || !*line) {
        PrintDiagnostic("\n");
        co_return line ? kExitDone : kExitInterrupted;
      }
      if (!CheckPrompt(**line)) continue;
      BOOST_OUTCOME_CO_TRY(co_await Work(session.Run(**line)));
      ShowResult();
    }
    co_return kExitInterrupted;
  }

  Task<Result<int>> Follow(const Arguments& arguments) {
    if (arguments.command == "resume") return Work(session.Resume());
    return arguments.prompt ? Work(session.Run(*arguments.prompt)) : PromptLoop();
  }
};

}  // namespace

Task<Result<int>> RunCommand(Arguments arguments) {
  std::signal(SIGPIPE, SIG_IGN);  // A reader that leaves must not kill a run halfway.
  BOOST_OUTCOME_CO_TRY(ResolvePrompt(arguments));
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, arguments.command == "run"));
  BOOST_OUTCOME_CO_TRY(co_await ResolveSettings(*store, arguments));

  LiveView view(arguments.output_format);
  BOOST_OUTCOME_CO_TRY(const auto settled, co_await SettleUnopened(*store, arguments, view));
  if (settled) co_return *settled;

  const auto executor = co_await asio::this_coro::executor;
  const Runner runner(executor, {.store = store, .builtin_mods = BuiltinMods(arguments.settings)});
  Interrupts interrupts(executor);
  auto opened = co_await interrupts.Guard(runner.Open({.id = arguments.session_id,
                                                       .settings = arguments.settings,
                                                       .subscriber = view.subscriber()}));
  if (!opened) co_return kExitInterrupted;
  BOOST_OUTCOME_CO_TRY(Session session, std::move(*opened));

  Conversation conversation{session, view, interrupts};
  Result<int> status = co_await conversation.Follow(arguments);
  const bool interactive = arguments.command == "run" && !arguments.prompt;
  const auto closed =
      co_await interrupts.Guard(session.Close(interactive ? "prompt_input_exit" : "other"));
  conversation.ShowResult();  // Only now, so that it follows the last record.
  if (status && closed && !*closed) co_return closed->error();
  co_return status;
}

}  // namespace modrail::cli
