#include "cli/terminal/prompt_loop.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <deque>
#include <set>

#include "cli/terminal/completion.hpp"
#include "cli/terminal/keyboard.hpp"
#include "cli/terminal/past_sessions.hpp"
#include "cli/terminal/reloading.hpp"
#include "cli/terminal/slash_commands.hpp"
#include "cli/terminal/style.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kCommandCharactersMax = 200;
// Between two typed lines. A mod may change an option each time that it starts.
constexpr int kUnaskedReloadsMax = 2;
constexpr std::chrono::milliseconds kSteeringRetryDelay{20};
constexpr int kActsOnPromptMax = 100;

void PrintAside(std::string_view text) {
  PrintDiagnostic(Styled(Style::kDim, Printable(text)) + "\n");
}

// Lines that come at once are one prompt, unless the first is a command.
bool JoinsPastedLines(const Editor& editor) {
  return editor.size() > kCommandCharactersMax ||
         (editor.size() > 0 && !SlashCallIn(editor.BeforeCursor(kCommandCharactersMax)));
}

// The other suspensions wait for a model that is out of reach, and can be tried again here.
bool WaitsForSomeoneElse(const RunResult& result) {
  using enum ErrorCode;
  return result.status == RunStatus::kSuspended &&
         std::ranges::count(std::array{kApprovalNeeded, kPreempted, kMaxTurns, kMaxCost, kMaxTime},
                            result.error->code) > 0;
}

bool TellsOfDrop(const StoredRecord& stored) {
  const Result<Record> record = DecodeRecord(stored);
  const HandlerActed* acted = record ? record.value().As<HandlerActed>() : nullptr;
  return acted != nullptr && acted->event == PromptSubmit::kName && acted->action == "answered";
}

// Cancels the others once one has ended, and waits for all.
Task<> UntilFirstEnds(std::vector<Task<>> tasks) {
  const auto executor = co_await asio::this_coro::executor;
  std::vector<std::shared_ptr<Job>> jobs;
  const auto cancel_all = [&jobs] {
    for (const auto& job : std::vector(jobs)) {
      if (!job->done()) job->Cancel();
    }
  };
  for (Task<>& task : tasks) {
    jobs.push_back(Job::Start(executor, std::move(task), cancel_all));
    if (jobs.back()->done()) break;
  }
  co_await Job::Join(jobs);
}

class PromptLoop {
 public:
  PromptLoop(Conversation& conversation, const asio::any_io_executor& executor)
      : conversation_(conversation),
        executor_(executor),
        keyboard_(Keyboard::Take(executor)),
        editor_(conversation.desk.editor()),
        access_{conversation, editor_, std::bind_front(&PromptLoop::Attend, this)},
        changed_(executor) {
    conversation_.desk.OnChange([this] {
      keyboard_->Redraw();
      changed_.NotifyAll();
    });
  }
  PromptLoop(const PromptLoop&) = delete;
  PromptLoop& operator=(const PromptLoop&) = delete;
  ~PromptLoop() { conversation_.desk.OnChange(nullptr); }

  Task<Result<int>> Run() {
    access_.watch.Reset(conversation_.equipment.configuration.mod_files());
    co_await Greet();
    while (!access_.is_leaving && !conversation_.interrupts.must_exit()) {
      const SessionOptions last{session().id(), session().state().settings};
      if (const auto done = co_await DoNextThing(); !done) Report(done.error());
      if (conversation_.unshown) co_return kExitSuspended;
      if (!conversation_.session && !conversation_.interrupts.must_exit()) {
        BOOST_OUTCOME_CO_TRY(co_await conversation_.Open(last));
      }
    }
    if (conversation_.session && session().state().runs > 0)
      PrintAside("Go on with: modrail resume " + session().id());
    co_return conversation_.interrupts.must_exit() ? kExitInterrupted : kExitDone;
  }

 private:
  Session& session() const { return *conversation_.session; }

  Task<> Greet() {
    const SessionSettings& settings = session().state().settings;
    PrintDiagnostic(Concat(Styled(Style::kBold, "modrail"), " ",
                           Printable(Concat("with ", settings.model, " in ", settings.root)), "\n",
                           co_await Recap(*conversation_.store, session())));
    PrintAside("Type a prompt, or /help. Ctrl-C stops a run, and Ctrl-D leaves.");
    TellOfOpenRun();
    for (const std::string& prompt :
         co_await PromptHistory(*conversation_.store, settings.root, session().id()))
      editor_.Remember(prompt);
  }

  void TellOfOpenRun() const {
    if (session().state().run_open())
      PrintAside("The last run is unfinished. /retry goes on with it, and so does a prompt.");
  }

  LineRequest RequestFor(std::string_view prompt, bool is_aside) const {
    const auto complete = [this](Editor& editor) {
      Complete(editor, ListSlashCommands(conversation_), session().state().cwd);
    };
    return {.prompt = Styled(Style::kCyan, prompt),
            .is_aside = is_aside,
            .joins_lines = JoinsPastedLines,
            .complete = complete,
            .keeps_status = true};
  }

  // Says whether the line is worth anything, and keeps it in the history if so.
  bool Accept(const std::string& line) {
    const Result<void> fits = CheckPrompt(line);
    if (fits) editor_.Remember(line);
    if (!fits && fits.error().code == ErrorCode::kTooLarge) Report(fits.error());
    return fits.has_value();
  }

  // A reload would end it.
  bool HasWorkInBackground() const {
    const SessionState& state = session().state();
    return !OpenAgents(session().id(), state).empty() || !OpenWork(session().id(), state).empty();
  }

  void TakeCommandsOfMods() {
    for (std::string& line : std::exchange(conversation_.desk.commands(), {})) {
      if (line != Desk::kOptionChanged) {
        asked_by_mods_.insert(line);
        waiting_.push_back(std::move(line));
      } else if (unasked_reloads_ < kUnaskedReloadsMax && !HasWorkInBackground()) {
        ++unasked_reloads_;
        asked_by_mods_.insert(waiting_.emplace_back("/reload-plugins"));
      } else {
        PrintAside("An option has changed. /reload-plugins applies it, and ends background work.");
      }
    }
  }

  // The person comes before the mods.
  Task<Result<void>> DoNextThing() {
    if (!access_.watch.Changed().empty()) co_return co_await ReloadSavedMods(access_);
    TakeCommandsOfMods();
    std::optional<bool> is_prompted;
    if (std::optional<std::string> line = co_await NextLine(is_prompted))
      co_return co_await Perform(std::move(*line));
    if (is_prompted != true || access_.is_leaving || conversation_.interrupts.must_exit())
      co_return Ok();
    co_return co_await Attend(session().RunQueuedPrompt(), /*steers=*/true);
  }

  Task<> AwaitCommandOfMod() {
    while (conversation_.desk.commands().empty()) co_await changed_.Wait();
  }

  // A mod's prompt or command, or a mod that is saved, ends the wait. What is being typed stays in
  // the editor.
  Task<std::optional<TypedLine>> ReadWhileIdle(std::optional<bool>& is_prompted) {
    const auto statuses = conversation_.view.ShowStatusesOfMods(executor_);
    std::optional<TypedLine> typed;
    std::vector<Task<>> waits;
    waits.push_back(
        StoreResult(keyboard_->ReadLine(editor_, RequestFor("> ", /*is_aside=*/false)), typed));
    if (!is_stopped_) waits.push_back(StoreResult(session().AwaitQueuedPrompt(), is_prompted));
    waits.push_back(AwaitCommandOfMod());
    if (!access_.watch.empty()) waits.push_back(access_.watch.AwaitChange());

    const auto wait = [&]() -> Task<bool> {
      co_await UntilFirstEnds(std::move(waits));
      co_return true;
    };
    co_await conversation_.interrupts.Guard(wait());
    co_return typed;
  }

  Task<std::optional<std::string>> NextLine(std::optional<bool>& is_prompted) {
    if (!waiting_.empty()) {
      std::string line = std::move(waiting_.front());
      waiting_.pop_front();
      PrintDiagnostic(Concat(Styled(Style::kCyan, "> "), OneLine(line, 200), "\n"));
      co_return line;
    }
    std::optional<TypedLine> typed = co_await ReadWhileIdle(is_prompted);
    if (typed) unasked_reloads_ = 0;
    if (typed && typed->end == TypedLine::End::kEnter)
      co_return Accept(typed->text) ? std::optional(std::move(typed->text)) : std::nullopt;
    access_.is_leaving = typed && typed->end == TypedLine::End::kEndOfInput;
    if (typed && editor_.Take().empty() && !access_.is_leaving)
      PrintAside("Ctrl-D or /exit leaves.");
    co_return std::nullopt;
  }

  Task<Result<void>> Perform(std::string line) {
    idleness_ = {};
    try {
      if (auto call = SlashCallIn(line)) {
        const bool is_typed = asked_by_mods_.erase(line) == 0;
        BOOST_OUTCOME_CO_TRY(const bool is_done,
                             co_await PerformSlashCommand(access_, std::move(*call), is_typed));
        if (is_done) co_return Ok();
      }
      if (session().state().run_open())
        co_return co_await Attend(conversation_.Resume(std::move(line)), /*steers=*/true);
      BOOST_OUTCOME_CO_TRY(co_await Attend(session().Run(line), /*steers=*/true));
      if (co_await WasPromptDroppedByMod() && waiting_.empty() && editor_.size() == 0)
        editor_.Insert(line);
      co_return Ok();
    } catch (const ResultError& error) {
      co_return Error{error.code(), error.what()};
    }
  }

  // Its sender will want to change it. One that a hook of the settings has blocked stays away, as
  // in Claude Code.
  Task<bool> WasPromptDroppedByMod() const {
    const std::optional<RunState>& run = session().state().run;
    if (!run || run->status != RunStatus::kBlocked || run->progress.started) co_return false;
    const RecordQuery query{
        run->progress.seq, kActsOnPromptMax, {std::string(HandlerActed::kType)}};
    const auto found = co_await conversation_.store->Read(session().id(), query);
    co_return found&& std::ranges::any_of(found.value(), TellsOfDrop);
  }

  // Says whether the line is a command that does not wait for the run's end, and starts it if so.
  bool StartAtOnce(const std::string& line) const {
    const std::optional<SlashCall> call = SlashCallIn(line);
    const auto is_it = [&](const CommandDefinition& each) {
      return each.immediate == true &&
             (each.name == call->name ||
              (each.aliases && std::ranges::count(*each.aliases, call->name) != 0));
    };
    if (!call || std::ranges::none_of(session().Commands(), is_it)) return false;
    session().Interject(*call);
    return true;
  }

  Task<> ReadDuringRun(bool steers) {
    for (;;) {
      TypedLine typed = co_await keyboard_->ReadLine(editor_, RequestFor("» ", /*is_aside=*/true));
      if (typed.end == TypedLine::End::kInterrupt) co_return conversation_.interrupts.Interrupt();
      if (typed.end == TypedLine::End::kEndOfInput) {
        conversation_.view.ShowLine("queued", "/exit");
        co_return waiting_.push_back("/exit");
      }
      if (!Accept(typed.text) || StartAtOnce(typed.text)) continue;
      const bool waits = !steers || SlashCallIn(typed.text);
      if (waits) conversation_.view.ShowLine("queued", OneLine(typed.text, 200));
      (waits ? waiting_ : steering_).push_back(std::move(typed.text));
      changed_.NotifyAll();
    }
  }

  // Steering is refused until the run's start is in the log, and again once its end is.
  Task<> SteerUntilDone(const Job& work) {
    while (!work.done()) {
      if (steering_.empty()) {
        co_await changed_.Wait();
      } else if (co_await conversation_.Steer(steering_.front())) {
        steering_.pop_front();
      } else {
        co_await Clock::System()->Sleep(kSteeringRetryDelay);
      }
    }
  }

  Task<Result<void>> Attend(Task<Result<RunResult>> run, bool steers) {
    const auto notify = [this] { changed_.NotifyAll(); };
    const char* hint = steers ? "type to steer, Ctrl-C to stop" : "Ctrl-C stops it";
    std::optional<Result<int>> status;
    idleness_ = {};
    const auto work = Job::Start(
        executor_, StoreResult(conversation_.Work(std::move(run), hint), status), notify);
    const auto reading = Job::Start(executor_, ReadDuringRun(steers), notify);
    co_await SteerUntilDone(*work);
    reading->Cancel();
    while (!reading->done()) co_await changed_.Wait();
    if (work->exception()) std::rethrow_exception(work->exception());
    const std::optional<RunState>& last = session().state().run;
    is_stopped_ = !*status || (status->value() == kExitInterrupted && !(last && last->aborted_by));
    KeepWhatWasTyped(!is_stopped_);
    if (!*status) {
      // A session whose log could not be written must be opened again.
      (void)co_await conversation_.Close("other");
      co_return status->error();
    }
    co_await ShowEnd();
    if (!is_stopped_ && last && last->progress.started)
      idleness_ = conversation_.desk.BeginIdleness();
    co_return Ok();
  }

  // What came too late to steer is the next prompt. After a stop, nothing starts by itself.
  void KeepWhatWasTyped(bool goes_on) {
    if (!steering_.empty()) waiting_.push_front(absl::StrJoin(std::exchange(steering_, {}), "\n"));
    if (goes_on || waiting_.empty()) return;
    const std::string draft = editor_.Take();
    editor_.Insert(
        Concat(absl::StrJoin(std::exchange(waiting_, {}), "\n"), draft.empty() ? "" : "\n", draft));
  }

  Task<> ShowEnd() {
    if (!conversation_.unshown || WaitsForSomeoneElse(*conversation_.unshown)) co_return;
    conversation_.view.ShowResult(*std::exchange(conversation_.unshown, std::nullopt), {},
                                  /*is_in_loop=*/true);
    TellOfOpenRun();
    const SessionState& state = session().state();
    const auto inbox = co_await conversation_.store->ReadInbox(session().id(), state.inbox_id);
    const auto is_typed = [](const SteerQueued& each) { return !each.origin; };
    if (const SteerQueued* queued = QueuedPromptOf(state); queued != nullptr && is_stopped_)
      PrintAside(Concat("A prompt of ", *queued->origin, " waits until you have sent one."));
    if (std::ranges::any_of(state.steering, is_typed) || (inbox && !inbox.value().empty()))
      PrintAside("The model has not read your steering yet. It gets that with your next prompt.");
  }

  Conversation& conversation_;
  asio::any_io_executor executor_;
  std::shared_ptr<Keyboard> keyboard_;
  Editor& editor_;
  LoopAccess access_;
  Condition changed_;
  std::deque<std::string> steering_;  // Typed, and not yet in the session's inbox.
  int unasked_reloads_ = 0;
  std::deque<std::string> waiting_;      // For the run's end.
  std::set<std::string> asked_by_mods_;  // Among those.
  Clock::Alarm idleness_;
  bool is_stopped_ = false;  // By the person, so no mod starts a turn until they go on.
};

}  // namespace

Task<Result<int>> RunPromptLoop(Conversation& conversation) {
  PromptLoop loop(conversation, co_await asio::this_coro::executor);
  co_return co_await loop.Run();
}

}  // namespace modrail::cli
