#include "cli/terminal/slash_commands.hpp"

#include <absl/strings/str_split.h>

#include <array>

#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <re2/re2.h>

#include "cli/inner_command.hpp"
#include "cli/project.hpp"
#include "cli/terminal/completion.hpp"
#include "cli/terminal/reloading.hpp"
#include "cli/terminal/slash_rewind.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

constexpr const char* kKeysInWords = R"(
  Enter sends a prompt. Alt-Enter, or \ and Enter, starts a new line.
  @FILE gives the model that file. Tab completes it, and commands too.
  Up and Down go through earlier prompts, and Ctrl-R searches them.
  What you type during a run steers it, and Ctrl-C stops it.
)";

// One of the program's commands, on the session and with the flags that follow.
Task<Result<void>> PerformOnSession(LoopAccess& loop, std::string command, std::string flags) {
  Conversation& conversation = loop.conversation;
  std::vector<std::string> words = absl::StrSplit(flags, ' ', absl::SkipWhitespace());
  words.insert(words.begin(), {std::move(command), conversation.session->id()});
  co_await conversation.interrupts.Guard(
      PerformInnerCommand(conversation.arguments, conversation.store, std::move(words)));
  co_return Ok();
}

Task<Result<void>> ShowHelp(LoopAccess& loop, std::string /*text*/) {
  PrintDiagnostic(CommandsInWords(ListSlashCommands(loop.conversation)) + kKeysInWords);
  co_return Ok();
}

Task<Result<void>> StartAfresh(LoopAccess& loop, std::string /*text*/) {
  Conversation& conversation = loop.conversation;
  if (conversation.session->state().run_open()) {
    SessionOptions last{conversation.session->id(), conversation.session->state().settings};
    BOOST_OUTCOME_CO_TRY(co_await conversation.Close("other"));
    BOOST_OUTCOME_CO_TRY(co_await CancelRun(conversation.store, last.id));
    BOOST_OUTCOME_CO_TRY(co_await conversation.Open(std::move(last)));
  }
  BOOST_OUTCOME_CO_TRY(co_await loop.attend(conversation.session->Run("/clear"), /*steers=*/false));
  if (conversation.session && conversation.session->state().conversation.messages.empty())
    PrintDiagnostic("To get it back: /rewind conversation\n");
  co_return Ok();
}

Task<Result<void>> RunInSession(LoopAccess& loop, const char* command, const std::string& text) {
  return loop.attend(
      loop.conversation.session->Run(Concat("/", command, text.empty() ? "" : " ", text)),
      /*steers=*/false);
}

// Another provider needs an opening, which looks up its aliases. An unfinished run takes no
// command.
bool CanSwitchInPlace(const SessionState& state, const std::string& name) {
  const std::string provider = name.substr(0, name.find('/') + 1);
  if (name.empty() || state.run_open() || provider == "script/") return false;
  return provider.empty() ? state.settings.model_aliases.has_value()
                          : state.settings.model.starts_with(provider);
}

Task<Result<void>> ChooseEffortInLoop(LoopAccess& loop, std::string level) {
  return RunInSession(loop, "effort", level);
}

Task<Result<void>> ChooseModel(LoopAccess& loop, std::string name) {
  Conversation& conversation = loop.conversation;
  if (CanSwitchInPlace(conversation.session->state(), name))
    co_return co_await RunInSession(loop, "model", name);
  if (!name.empty()) {
    SessionOptions options{conversation.session->id(), conversation.session->state().settings};
    options.settings.model = WithWholeScriptPath(std::move(name));
    BOOST_OUTCOME_CO_TRY(co_await conversation.Close("other"));
    BOOST_OUTCOME_CO_TRY(co_await conversation.Open(std::move(options)));
  }
  PrintDiagnostic(
      Printable(Concat("The model is ", conversation.session->state().settings.model, ".\n")));
  co_return Ok();
}

Task<Result<void>> ShowCost(LoopAccess& loop, std::string flags) {
  BOOST_OUTCOME_CO_TRY(
      co_await PerformOnSession(loop, "usage", flags.empty() ? "--by model" : flags));
  PrintDiagnostic(Concat("The conversation has about ",
                         loop.conversation.session->state().conversation.tokens, " tokens.\n"));
  co_return Ok();
}

Task<Result<void>> ShowChanges(LoopAccess& loop, std::string flags) {
  return PerformOnSession(loop, "changes", std::move(flags));
}

// The last that was refused in the last run, since that is what one asks about, or else the last.
Task<Result<std::string>> CallToExplain(EventStore& store, const Session& session) {
  const std::optional<RunState>& run = session.state().run;
  const std::string denied(CallDenied::kType);
  const std::array queries{
      RecordQuery{run ? run->progress.seq : 0, 1, {denied}, /*newest_first=*/true},
      RecordQuery{0, 1, {denied, std::string(CallAnswered::kType)}, /*newest_first=*/true}};
  for (const RecordQuery& query : queries) {
    BOOST_OUTCOME_CO_TRY(const auto found, co_await store.Read(session.id(), query));
    if (found.empty()) continue;
    BOOST_OUTCOME_CO_TRY(const Record record, DecodeRecord(found[0]));
    const auto* refusal = record.As<CallDenied>();
    co_return refusal != nullptr ? refusal->tool_use_id : record.As<CallAnswered>()->tool_use_id;
  }
  co_return Error{ErrorCode::kNotFound, "the session has made no call yet"};
}

Task<Result<void>> ExplainWhy(LoopAccess& loop, std::string text) {
  if (text.empty() || text.starts_with('-')) {
    BOOST_OUTCOME_CO_TRY(
        const std::string call,
        co_await CallToExplain(*loop.conversation.store, *loop.conversation.session));
    text = Concat(call, " ", text);
  }
  co_return co_await PerformOnSession(loop, "why", std::move(text));
}

Task<Result<void>> CompactNow(LoopAccess& loop, std::string instructions) {
  return loop.attend(loop.conversation.session->Compact(std::move(instructions)), /*steers=*/false);
}

Task<Result<void>> RenameInLoop(LoopAccess& loop, std::string title) {
  return RunInSession(loop, "rename", title);
}

Task<Result<void>> ShowContextInLoop(LoopAccess& loop, std::string /*text*/) {
  return RunInSession(loop, "context", "");
}

Task<Result<void>> ConfigureInLoop(LoopAccess& loop, std::string change) {
  return RunInSession(loop, "config", change);
}

Task<Result<void>> SetGoalInLoop(LoopAccess& loop, std::string goal) {
  return RunInSession(loop, "goal", goal);
}

Task<Result<void>> RetryRun(LoopAccess& loop, std::string /*text*/) {
  if (!loop.conversation.session->state().run_open())
    co_return Error{ErrorCode::kConflict, "no run is unfinished; type a prompt to go on"};
  co_return co_await loop.attend(loop.conversation.Resume(std::nullopt), /*steers=*/true);
}

Task<Result<void>> LeaveLoop(LoopAccess& loop, std::string /*text*/) {
  loop.is_leaving = true;
  co_return Ok();
}

struct OwnCommand {
  const char* name;
  const char* hint;  // Empty if it takes nothing.
  const char* description;
  Task<Result<void>> (*perform)(LoopAccess& loop, std::string text);
  bool gives_way = true;  // To a user's command of the same name.
};

constexpr std::array kOwnCommands{
    OwnCommand{"help", "", "List the commands and the keys", ShowHelp},
    OwnCommand{"clear", "", "Empty the conversation", StartAfresh},
    OwnCommand{"compact", "[ADVICE]", "Replace the older messages by a summary", CompactNow, false},
    OwnCommand{"model", "[NAME]", "Show the model, or go on with another", ChooseModel},
    OwnCommand{"effort", "[LEVEL]", "Show the effort, or go on with another", ChooseEffortInLoop},
    OwnCommand{"rename", "[TITLE]", "Give the session a title", RenameInLoop},
    OwnCommand{"context", "", "Show what fills the context", ShowContextInLoop},
    OwnCommand{"cost", "[FLAGS]", "Add up the session's tokens and cost", ShowCost},
    OwnCommand{"usage", "[FLAGS]", "The same as /cost", ShowCost},
    OwnCommand{"config", "[KEY=VALUE]", "List the simple settings, or change one", ConfigureInLoop},
    OwnCommand{"goal", "[CONDITION]", "Keep the model at work until that holds", SetGoalInLoop},
    OwnCommand{"changes", "[--stat]", "Show what the agent did to the files", ShowChanges},
    OwnCommand{"rewind", "[WHAT] [N]", "Take back files, conversation or both, by N prompts",
               RewindInLoop},
    OwnCommand{"why", "[CALL]", "Tell the story of the last call, or the last refusal", ExplainWhy},
    OwnCommand{"retry", "", "Go on with a run that is unfinished", RetryRun},
    OwnCommand{"reload-plugins", "", "Read the settings, plugins and mods again", ReloadPlugins},
    OwnCommand{"exit", "", "Leave, as Ctrl-D does", LeaveLoop, false}};

// Claude Code has these too, and they take no way through the session, which would tell the mods.
constexpr std::array<std::string_view, 6> kToldCommands{"cost",           "exit",   "help",
                                                        "reload-plugins", "rewind", "usage"};

Task<bool> TellMods(Session& session, SlashCall call) {
  constexpr std::chrono::seconds kPatience{5};
  const auto hears = [](const Listener& each) { return each.pattern == CommandRun::kName; };
  if (std::ranges::none_of(session.Listeners(), hears)) co_return false;
  session.Interject(std::move(call));
  co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
  co_await session.AwaitLeftovers(kPatience);
  co_return true;
}

// Those that the session runs as prompts. One that is refused is among them, and says why.
std::vector<CommandDefinition> CommandsOfSession(const Conversation& conversation) {
  std::vector<CommandDefinition> commands = conversation.session->Commands();
  const auto is_built_in = [](const CommandDefinition& each) { return each.source == "builtin"; };
  std::vector<CommandDefinition> built_in;
  std::ranges::copy_if(commands, std::back_inserter(built_in), is_built_in);
  std::erase_if(commands, is_built_in);
  std::string last_file;
  for (const mods::ActiveEntry& entry : conversation.equipment.configuration.Active()) {
    if (entry.file == last_file && entry.kind == "takes")
      commands.back().argument_hint = entry.text;
    if (entry.file == last_file && entry.kind == "about") commands.back().description = entry.text;
    if ((entry.kind != "command" && entry.kind != "skill" && entry.kind != "off") ||
        !entry.text.starts_with('/'))
      continue;
    const std::string name = entry.text.substr(1);
    const auto file =
        std::filesystem::path(entry.file).lexically_proximate(conversation.arguments.settings.root);
    if (std::ranges::count(commands, name, &CommandDefinition::name) != 0) continue;
    last_file = entry.file;
    commands.push_back(
        {name, "From " + (file.native().starts_with("..") ? entry.file : file.native())});
  }
  // They give way to all others, and to the loop's own.
  for (CommandDefinition& each : built_in) {
    if (std::ranges::count(kOwnCommands, each.name, &OwnCommand::name) == 0 &&
        std::ranges::count(commands, each.name, &CommandDefinition::name) == 0)
      commands.push_back(std::move(each));
  }
  return commands;
}

bool IsInForce(const OwnCommand& own, const std::vector<CommandDefinition>& of_session) {
  return !own.gives_way || std::ranges::count(of_session, own.name, &CommandDefinition::name) == 0;
}

// A markdown file's command may be named without its plugin or its folders.
bool MayMean(const std::string& typed, const std::string& name) {
  const std::string short_form =
      name.substr(0, name.find(':')) + ":" + name.substr(name.rfind(':') + 1);
  return typed == name || typed == short_form || name.ends_with(":" + typed);
}

}  // namespace

std::optional<SlashCall> SlashCallIn(const std::string& line) {
  static const RE2 leaving(R"((?i)\s*/?(?:exit|quit)\s*)");
  static const RE2 form(R"((?s)\s*/([^\s/*]*)(?:\s+(.*?))?\s*)");
  if (RE2::FullMatch(line, leaving)) return SlashCall{"exit"};
  SlashCall call;
  if (!RE2::FullMatch(line, form, &call.name, &call.args)) return std::nullopt;
  if ((call.name.empty() || call.name == "?") && call.args.empty()) call.name = "help";
  return call;
}

std::vector<CommandDefinition> ListSlashCommands(const Conversation& conversation) {
  const std::vector<CommandDefinition> of_session = CommandsOfSession(conversation);
  std::vector<CommandDefinition> all;
  for (const OwnCommand& own : kOwnCommands) {
    if (IsInForce(own, of_session)) all.push_back({own.name, own.description, own.hint});
  }
  for (const CommandDefinition& command : of_session) {
    if (std::ranges::count(all, command.name, &CommandDefinition::name) == 0)
      all.push_back(command);
  }
  return all;
}

Task<Result<bool>> PerformSlashCommand(LoopAccess& loop, SlashCall call, bool is_typed) {
  const std::vector<CommandDefinition> of_session = CommandsOfSession(loop.conversation);
  const auto* own = std::ranges::find(kOwnCommands, call.name, &OwnCommand::name);
  if (own != kOwnCommands.end() && IsInForce(*own, of_session)) {
    if (*own->hint == '\0' && !call.args.empty())
      co_return Error{ErrorCode::kInvalidArgument,
                      Concat("/", call.name, " takes nothing after it")};
    if (is_typed && std::ranges::count(kToldCommands, call.name) != 0)
      co_await loop.conversation.interrupts.Guard(TellMods(*loop.conversation.session, call));
    BOOST_OUTCOME_CO_TRY(co_await own->perform(loop, std::move(call.args)));
    co_return boost::outcome_v2::success(true);
  }
  std::error_code ignored;
  const auto is_meant = [&](const CommandDefinition& each) {
    return MayMean(call.name, each.name) ||
           (each.aliases && std::ranges::count(*each.aliases, call.name) != 0);
  };
  if (std::ranges::any_of(of_session, is_meant) || call.name.starts_with("mcp__") ||
      std::filesystem::exists("/" + call.name, ignored))
    co_return boost::outcome_v2::success(false);
  co_return Error{ErrorCode::kNotFound,
                  Concat("there is no command /", Abbreviate(call.name, 80), "; /help lists them")};
}

}  // namespace modrail::cli
