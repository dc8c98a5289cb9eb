// `run`, `resume` and `compact`.

#include <absl/strings/ascii.h>
#include <unistd.h>

#include <csignal>

#include "cli/commands/flags.hpp"
#include "cli/ids.hpp"
#include "cli/leftovers.hpp"
#include "cli/project.hpp"
#include "cli/terminal/approver.hpp"
#include "cli/terminal/keyboard.hpp"
#include "cli/terminal/past_sessions.hpp"
#include "cli/terminal/picker.hpp"
#include "cli/terminal/prompt_loop.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

Result<void> ResolvePrompt(Arguments& arguments) {
  if (arguments.command != "run") return Ok();
  if (!arguments.prompt && isatty(STDIN_FILENO) == 0) arguments.prompt = ReadStdin(kPromptBytesMax);
  return arguments.prompt ? CheckPrompt(*arguments.prompt) : Ok();
}

bool IsPromptLoop(const Arguments& arguments) {
  return arguments.command == "run" && !arguments.prompt;
}

// A history from another machine names a folder that is not here, and some name none.
Task<Result<void>> OfferThisFolder(SessionSettings& last) {
  std::error_code ignored;
  const bool is_lost = last.root == "/" || !std::filesystem::is_directory(last.root, ignored);
  if (!is_lost || !last.embedder.is_null()) co_return Ok();
  const std::string here = std::filesystem::current_path();
  const std::string problem =
      last.root == "/" ? "the session does not say where it began"
                       : Concat("the session's directory ", last.root, " does not exist");
  const std::string question =
      Printable(Concat("modrail: ", problem, ".\nGo on in ", here, "? [y/n] "));
  if (co_await AskForLetter(question, "yn") != 'y')
    co_return Error{ErrorCode::kInvalidArgument,
                    "resume it from the folder that it should work in"};
  last.root = here;
  co_return Ok();
}

// Fills in what the session last ran with, and loads the configuration that that means.
Task<Result<mods::Configuration>> Configure(EventStore& store, Arguments& arguments) {
  const auto loaded = co_await LoadSettings(store, arguments.session_id);
  if (!loaded && (loaded.error().code != ErrorCode::kNotFound || arguments.command != "run"))
    co_return loaded.error();
  SessionSettings last = loaded ? loaded.value() : SessionSettings();
  if (loaded && IsPromptLoop(arguments) && HasTerminal()) {
    BOOST_OUTCOME_CO_TRY(co_await OfferThisFolder(last));
  }
  co_return ConfigureSession(arguments, last);
}

Task<Result<std::vector<Mod>>> ChooseMods(const Arguments& arguments,
                                          const mods::Configuration& configuration, LiveView& view,
                                          Desk& desk) {
  const bool trusted = co_await IsTrusted(arguments.settings.root, configuration, arguments.trust);
  const bool asks = arguments.flags.on_ask.value_or("prompt") == "prompt" && HasTerminal();
  const Person person = asks ? PersonAtTerminal([&view] { view.EndLine(); }, desk) : Person();
  BOOST_OUTCOME_CO_TRY(std::vector<Mod> all, configuration.Mods(trusted, person.approver));

  all.push_back({kFrontMod, [ask = person.ask, &view, &desk](Registrar& on, const Json&) {
                   view.Follow(on.session());
                   desk.Serve(on);
                   if (ask) on.Serve<UiAsk>(ask);
                 }});
  co_return WithLinkedMods(arguments, std::move(all));
}

Task<Result<Equipment>> Equip(const Arguments& arguments, mods::Configuration configuration,
                              std::shared_ptr<EventStore> store, LiveView& view, Desk& desk) {
  BOOST_OUTCOME_CO_TRY(auto all, co_await ChooseMods(arguments, configuration, view, desk));
  const auto executor = co_await asio::this_coro::executor;
  co_return Equipment{std::move(configuration), Runner(executor, {.store = std::move(store),
                                                                  .builtin_mods = std::move(all)})};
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

// Whether a person is there to go on, and nothing waits for the result.
bool CanConverse(const Arguments& arguments) {
  return HasTerminal() && OutputsAreOne() && arguments.output_format == OutputFormat::kText;
}

// Settles which session is meant, and whether `resume` comes to a `run`. It gives false if the
// person has chosen none.
Task<Result<bool>> ChooseSession(EventStore& store, bool continues, Arguments& arguments) {
  const std::string here =
      continues || arguments.session_id.empty() ? std::filesystem::current_path() : "";
  if (continues) {
    BOOST_OUTCOME_CO_TRY(arguments.session_id, co_await LatestSessionIn(store, here));
  }
  if (arguments.command != "resume") co_return boost::outcome_v2::success(true);
  if (arguments.session_id.empty()) {
    BOOST_OUTCOME_CO_TRY(const auto picked, co_await PickSession(store, here));
    arguments.session_id = picked.value_or("");
    arguments.command = "run";
    co_return boost::outcome_v2::success(picked.has_value());
  }
  co_await NameTheRoot(store, arguments);
  if (arguments.prompt) {
    BOOST_OUTCOME_CO_TRY(CheckPrompt(*arguments.prompt));
  }
  // A prompt starts the next run, unless one is open, which it then steers.
  if (arguments.prompt || CanConverse(arguments)) {
    BOOST_OUTCOME_CO_TRY(const auto status, co_await LoadStatus(store, arguments.session_id));
    if (status != RunStatus::kRunning && status != RunStatus::kSuspended) arguments.command = "run";
  }
  co_return boost::outcome_v2::success(true);
}

// Outside the prompt loop, "/compact" is a run of its own kind, whose result is the summary.
Task<Result<RunResult>> StartRun(Conversation& conversation) {
  constexpr std::string_view kCompact = "/compact";
  const Arguments& arguments = conversation.arguments;
  Session& session = *conversation.session;
  if (arguments.command == "resume") return conversation.Resume(arguments.prompt);
  if (arguments.command == "compact") return session.Compact(arguments.prompt.value_or(""));
  const std::string text(absl::StripAsciiWhitespace(*arguments.prompt));
  if (text != kCompact && !text.starts_with(Concat(kCompact, " ")))
    return session.Run(*arguments.prompt);
  return session.Compact(text.substr(std::min(kCompact.size() + 1, text.size())));
}

Task<Result<int>> Converse(Conversation& conversation) {
  const Arguments& arguments = conversation.arguments;
  const std::string notice = co_await NoticeOfNewSession(*conversation.store, arguments);
  const bool is_loop = IsPromptLoop(arguments);
  SessionSettings settings = arguments.settings;
  conversation.desk.Attach(conversation.session);
  if (is_loop) {
    settings.surface = "terminal";
    conversation.desk.OpenLine();
  }
  BOOST_OUTCOME_CO_TRY(co_await conversation.Open(
      {.id = arguments.session_id,
       .settings = std::move(settings),
       .role = arguments.role,
       .forgets = arguments.forgets_limits ? Forgets::kLimits : Forgets::kNothing}));
  PrintDiagnostic(notice);
  auto work = is_loop                          ? RunPromptLoop(conversation)
              : arguments.command == "compact" ? conversation.Work(StartRun(conversation))
                                               : conversation.WorkToRest(StartRun(conversation));
  Result<int> status = co_await std::move(work);
  const Result<void> closed = co_await conversation.Close(is_loop ? "prompt_input_exit" : "other");
  co_await conversation.ShowResult();  // Only now, so that it follows the last record.
  if (status && !closed) co_return closed.error();
  co_return status;
}

Task<Result<int>> RunCommand(std::shared_ptr<const bool> continues, Arguments arguments) {
  std::signal(SIGPIPE, SIG_IGN);  // A reader that leaves must not kill a run halfway.
  if (arguments.command == "resume" && arguments.session_id.empty() && !HasTerminal())
    co_return Error{ErrorCode::kInvalidArgument,
                    "without a terminal, resume needs a session's id; modrail sessions lists them"};
  BOOST_OUTCOME_CO_TRY(ResolvePrompt(arguments));
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, arguments.command == "run" ||
                                                                arguments.session_id.empty()));
  BOOST_OUTCOME_CO_TRY(const bool is_chosen, co_await ChooseSession(*store, *continues, arguments));
  if (!is_chosen) co_return kExitInterrupted;

  LiveView view(arguments.output_format);
  if (!IsPromptLoop(arguments)) {
    BOOST_OUTCOME_CO_TRY(const auto settled, co_await SettleUnopened(*store, arguments, view));
    if (settled) co_return *settled;
  }
  BOOST_OUTCOME_CO_TRY(const auto configuration, co_await Configure(*store, arguments));
  Desk desk(co_await asio::this_coro::executor);
  BOOST_OUTCOME_CO_TRY(auto equipment, co_await Equip(arguments, configuration, store, view, desk));
  Interrupts interrupts(co_await asio::this_coro::executor);
  const auto equip_again = [&](SessionSettings last) -> Task<Result<Equipment>> {
    Arguments again = arguments;
    BOOST_OUTCOME_CO_TRY(const auto fresh, ConfigureSession(again, last));
    co_return co_await Equip(again, fresh, store, view, desk);
  };
  Conversation conversation{arguments,  store, std::move(equipment), equip_again, view,
                            interrupts, desk};
  co_return co_await Converse(conversation);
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
  const auto continues = std::make_shared<bool>();
  const Performer perform = std::bind_front(RunCommand, continues);
  CLI::App& run = AddCommand(app, arguments, "run", perform,
                             "Work on a prompt in the current directory", kRunFooter);
  run.add_option("prompt", arguments.prompt,
                 "If absent, read from stdin; a terminal gets a prompt loop");
  run.add_option("--session", arguments.session_id,
                 "A session to continue, or a name for a new one")
      ->type_name("ID");
  run.add_flag("-c,--continue", *continues,
               "Continue the latest session that began in this directory")
      ->excludes("--session");
  AddRunFlags(run, arguments);

  CLI::App& resume =
      AddCommand(app, arguments, "resume", perform,
                 "Go on with a session, or with its run that was suspended or interrupted",
                 "Example:\n  modrail resume fix");
  resume.add_option("session", arguments.session_id,
                    "The session's id; without it, a terminal lists them to choose from");
  resume.add_option("prompt", arguments.prompt,
                    "Steers the open run or, if that has ended, starts the next");
  AddRunFlags(resume, arguments);

  CLI::App& compact = AddCommand(
      app, arguments, "compact", perform, "Replace a session's older messages by a summary",
      "Example:\n  modrail compact fix \"Keep the list of failing tests\"");
  compact.add_option("session", arguments.session_id, "The session's id")->required();
  compact.add_option("instructions", arguments.prompt, "What the summary should keep");
  AddRunFlags(compact, arguments);
}

}  // namespace modrail::cli
