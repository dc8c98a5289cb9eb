// `hook`: the mods as one command hook of Claude Code's.

#include "cli/commands/hook.hpp"

#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/hook_input.hpp"
#include "cli/project.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/resident.hpp"
#include "modrail/runner.hpp"
#include "platform/terminal.hpp"
#include "platform/variables.hpp"
#include "views/timeline.hpp"

namespace modrail::cli {
namespace {

constexpr int kExitBlocks = 2;  // To Claude Code. With any other failure it goes on.
constexpr std::chrono::seconds kTurnWaitMax{55};
constexpr std::chrono::milliseconds kTurnInterval{20};
constexpr int kIdleSecondsByDefault = 600;
constexpr std::string_view kWithinModrail = ".hook";

// One firing of the hook, and the JSON that it prints.
class Firing {
 public:
  Firing(Session& session, const Json& input)
      : session_(session),
        input_(input),
        name_(StringMember(input, "hook_event_name")),
        event_("classic." + name_),
        fields_(FieldsFromHookInput(event_, input)) {}

  Task<Result<Json>> Answer() {
    if (event_ == PreToolUse::kName) {
      BOOST_OUTCOME_CO_TRY(co_await JudgeCall());
    } else if (event_ == UserPromptSubmit::kName) {
      BOOST_OUTCOME_CO_TRY(co_await JudgePrompt());
    } else {
      BOOST_OUTCOME_CO_TRY(co_await RaiseClassic());
    }
    if (!specific_.empty()) {
      specific_["hookEventName"] = name_;
      output_["hookSpecificOutput"] = specific_;
    }
    co_return output_;
  }

 private:
  Task<Result<EventAnswered>> Raise(std::string_view event, Json fields) {
    return session_.Raise(std::string(event), std::move(fields), StringMember(input_, "cwd"));
  }

  void TakeFeedback(const Json& answer) {
    if (answer.contains("context"))
      specific_["additionalContext"] =
          absl::StrJoin(answer["context"].get<std::vector<std::string>>(), "\n");
    if (answer.contains("session_title")) specific_["sessionTitle"] = answer["session_title"];
    if (answer.contains("halt"))
      output_.update({{"continue", false}, {"stopReason", answer["halt"]}});
    for (const char* key : {"block", "drop"}) {
      if (answer.contains(key)) output_.update({{"decision", "block"}, {"reason", answer[key]}});
    }
  }

  // Without an opinion, Claude Code's own rules decide.
  Task<Result<void>> JudgeCall() {
    if (StringMember(fields_, "tool_use_id").empty())
      fields_["tool_use_id"] = Concat("call_", session_.state().seq);
    BOOST_OUTCOME_CO_TRY(const EventAnswered call, co_await Raise(ToolCall::kName, fields_));
    TakeFeedback(call.answer);
    const std::string own_result = FromJson<ToolOutcome>(call.answer).value().text();
    if (call.verdict == Verdict::kRewrite && !call.input && !own_result.empty()) {
      // A hook cannot give a result, but the model reads the reason for a refusal.
      specific_.update({{"permissionDecision", "deny"},
                        {"permissionDecisionReason",
                         "The tool was not run; a mod answered in its place:\n" + own_result}});
    } else if (call.verdict >= Verdict::kAsk || call.by) {
      specific_["permissionDecision"] =
          ToJson(call.verdict >= Verdict::kAsk ? call.verdict : Verdict::kAllow);
      specific_["permissionDecisionReason"] =
          call.reason.value_or("by the mod " + call.by.value_or(""));
    }
    if (call.input && call.verdict != Verdict::kDeny) specific_["updatedInput"] = *call.input;
    co_return Ok();
  }

  Task<Result<void>> JudgePrompt() {
    const std::string& prompt = StringMember(input_, "prompt");
    const std::optional<std::string> title = session_.state().title;
    BOOST_OUTCOME_CO_TRY(const EventAnswered judged,
                         co_await Raise(PromptSubmit::kName, {{"text", prompt}}));
    TakeFeedback(judged.answer);
    if (const auto& now = session_.state().title; now != title)
      specific_["sessionTitle"] = now.value_or("");
    if (judged.verdict == Verdict::kDeny) co_return Ok();
    // What was to be edited out must not go through.
    if (judged.answer["text"] != prompt)
      TakeFeedback(
          {{"block", "A mod rewrote the prompt, which a hook cannot do. Send this instead:\n" +
                         StringMember(judged.answer, "text")}});
    BOOST_OUTCOME_CO_TRY(co_await Raise(
        TurnStart::kName, {{"turn_id", StringMember(input_, "prompt_id")}, {"text", prompt}}));
    co_return Ok();
  }

  // Claude Code takes a new output only in the tool's own shape.
  void ReplaceOutput(const Json& result) {
    const ToolResult typed = FromJson<ToolResult>(result).value();
    Json response = Member(input_, "tool_response");
    if (!typed.structured.is_null() && typed.structured != response) {
      response = typed.structured;
    } else if (response.contains("stdout")) {
      response.update({{"stdout", typed.text()}, {"stderr", ""}});
    } else if (Member(response, "file").contains("content")) {
      response["file"]["content"] = typed.text();
    } else {
      response = typed.text();
    }
    specific_["updatedToolOutput"] = std::move(response);
  }

  // Before the output is recorded.
  Task<Result<void>> Redact() {
    const bool failed = event_ == PostToolUseFailure::kName;
    const Json result =
        failed ? ToJson(ToolResult::Failure(StringMember(fields_, "error"))) : fields_["result"];
    BOOST_OUTCOME_CO_TRY(
        const EventAnswered output,
        co_await Raise(ToolOutput::kName, {{"tool", fields_["tool"]},
                                           {"tool_use_id", StringMember(fields_, "tool_use_id")},
                                           {"result", result}}));
    if (failed) {
      fields_["error"] = FromJson<ToolResult>(output.answer).value().text();
    } else if (output.answer != result) {
      ReplaceOutput(fields_["result"] = output.answer);
    }
    co_return Ok();
  }

  void TakeApproval(const Json& answer) {
    if (!answer.contains("allow")) return;
    Json& decision =
        specific_["decision"] = {{"behavior", answer["allow"] == true ? "allow" : "deny"}};
    for (const auto& [ours, theirs] : {std::pair{"reason", "message"},
                                       {"updated_input", "updatedInput"},
                                       {"updated_permissions", "updatedPermissions"}}) {
      if (answer.contains(ours)) decision[theirs] = answer[ours];
    }
  }

  Task<Result<void>> RaiseClassic() {
    if (event_ == PostToolUse::kName || event_ == PostToolUseFailure::kName) {
      BOOST_OUTCOME_CO_TRY(co_await Redact());
    }
    BOOST_OUTCOME_CO_TRY(const EventAnswered raised, co_await Raise(event_, fields_));
    TakeFeedback(raised.answer);
    TakeApproval(raised.answer);
    if (raised.answer.contains("updated_output")) ReplaceOutput(raised.answer["updated_output"]);
    if (event_ == Stop::kName && raised.answer.empty()) {
      BOOST_OUTCOME_CO_TRY(co_await Raise(
          TurnComplete::kName, {{"turn_id", StringMember(input_, "prompt_id")},
                                {"answer", StringMember(input_, "last_assistant_message")}}));
    } else if (event_ == SessionEnd::kName) {
      BOOST_OUTCOME_CO_TRY(co_await Raise(SessionClose::kName, fields_));
    }
    co_return Ok();
  }

  Session& session_;
  const Json& input_;
  std::string name_;
  std::string event_;
  Json fields_;
  Json output_ = Json::object();
  Json specific_ = Json::object();
};

// modrail reads Claude Code's settings too, and then holds the session itself.
Result<std::string> SessionOfHook(const Json& input) {
  const std::string& id = StringMember(input, "session_id");
  if (id.empty()) return Error{ErrorCode::kInvalidArgument, "the hook's input has no session_id"};
  if (std::getenv("MODRAIL_HOOK") == nullptr) return id;
  if (id.ends_with(kWithinModrail))
    return Error{ErrorCode::kInvalidArgument,
                 "modrail hook was given settings that run modrail hook"};
  return Concat(id, kWithinModrail);
}

// The hooks of calls that run together take turns.
Task<Result<Session>> OpenInTurn(const Runner& runner, EventStore& store,
                                 const SessionOptions& options) {
  const auto clock = Clock::System();
  for (const Duration start = clock->Elapsed(); clock->Elapsed() - start < kTurnWaitMax;) {
    // Tried first, so that the mods are not loaded in vain.
    if (const auto hold = co_await store.Acquire(options.id);
        hold || hold.error().code != ErrorCode::kBusy) {
      if (hold) (void)co_await store.Release(hold.value());
      auto opened = co_await runner.Open(options);
      if (opened || opened.error().code != ErrorCode::kBusy) co_return opened;
    }
    co_await clock->Sleep(kTurnInterval);
  }
  co_return Error{ErrorCode::kBusy, "another hook of this session has not ended"};
}

SessionSettings SettingsOfHook(Arguments& arguments, const Json& input) {
  arguments.flags.outer_agent = Json::object();
  for (const char* key : {"transcript_path", "permission_mode", "prompt_id", "agent_id",
                          "agent_type", "session_title"}) {
    if (input.contains(key)) arguments.flags.outer_agent[key] = input[key];
  }
  const Remembered kept = Override({}, arguments);
  arguments.flags = kept.flags;
  const char* project = std::getenv("CLAUDE_PROJECT_DIR");
  std::string root = project != nullptr ? project : StringMember(input, "cwd");
  if (std::error_code missing; !std::filesystem::is_directory(root, missing))
    root = std::filesystem::current_path();
  return {.model = arguments.settings.model,
          .root = root,
          .embedder = StoredForm(kept),
          .external = true};
}

void UseResidents(const HookFlags& flags, std::vector<Mod>& mods) {
  const std::chrono::seconds idle(flags.idle_seconds.value_or(kIdleSecondsByDefault));
  std::error_code gone;
  const std::string program = std::filesystem::canonical("/proc/self/exe", gone);
  if (idle.count() > 0 && !gone) mods::MakeResident({{program, "hook", "keep", "--"}, idle}, mods);
}

Task<Result<Json>> AnswerHook(Arguments& arguments, const HookFlags& flags, const Json& input) {
  BOOST_OUTCOME_CO_TRY(const std::string id, SessionOfHook(input));
  const SessionSettings settings = SettingsOfHook(arguments, input);
  BOOST_OUTCOME_CO_TRY(std::vector<Mod> mods,
                       LoadConfiguration(settings.root, arguments.flags).Mods(/*trusted=*/true));
  UseResidents(flags, mods);
  // No firing is ever resumed, and the last process to close the log syncs it.
  arguments.durability = Durability::kProcess;
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/true));
  const Runner runner(co_await asio::this_coro::executor,
                      {store, WithLinkedMods(arguments, std::move(mods))});
  std::vector<std::string> messages;
  const auto note = [&messages](const Record& record) {
    for (const Moment& moment : Timeline().Describe(record)) {
      if (moment.label == "warning" || moment.label == "note") messages.push_back(moment.text);
    }
  };
  BOOST_OUTCOME_CO_TRY(
      Session session,
      co_await OpenInTurn(runner, *store, {.id = id, .settings = settings, .subscriber = {note}}));
  Result<Json> output = co_await Firing(session, input).Answer();
  (void)co_await session.Close();
  if (output && !messages.empty()) output.value()["systemMessage"] = absl::StrJoin(messages, "\n");
  co_return output;
}

Task<Result<int>> HookCommand(std::shared_ptr<HookFlags> flags, Arguments arguments) {
  // A firing would write to the real log and store.
  if (!ProcessVariable("MODRAIL_BACKTEST").empty()) {
    Report(
        Error{ErrorCode::kRefused,
              "modrail hook does not run in a backtest; pass the mod to the backtest with --mod"});
    co_return kExitFailed;
  }
  BOOST_OUTCOME_CO_TRY(const Json input, ReadEventFromStdin());
  const std::string& name = StringMember(input, "hook_event_name");
  if (name.empty())
    co_return Error{ErrorCode::kInvalidArgument, "the hook's input has no hook_event_name"};
  const auto event =
      std::ranges::find(DescribeEvents(), "classic." + name, &EventDescription::name);
  if (event == DescribeEvents().end()) co_return kExitDone;
  // What a mod in this process prints must not spoil the answer.
  const int answer_stream = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const Result<Json> output = co_await AnswerHook(arguments, *flags, input);
  std::fflush(stdout);
  dup2(answer_stream, STDOUT_FILENO);
  if (output) {
    PrintJson(output.value());
    co_return kExitDone;
  }
  // Guards that could not be asked refuse. Elsewhere that would only keep the agent going round.
  Report(output.error());
  co_return event->gate ? kExitBlocks : kExitFailed;
}

Task<Result<int>> KeepCommand(Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(co_await mods::KeepResident(std::move(arguments.paths)));
  co_return kExitDone;
}

}  // namespace

void AddHookFlags(CLI::App& command, Arguments& arguments, HookFlags& flags) {
  AddConfigurationFlags(command, arguments);
  command.add_option("--model", arguments.settings.model, "For a mod's own questions")
      ->type_name("PROVIDER/NAME");
  command
      .add_option("--idle", flags.idle_seconds,
                  "How long a script mod's process waits for the next firing; 600 by default, and "
                  "0 keeps none")
      ->check(CLI::Range(0, 24 * 3600).description(""))
      ->type_name("SECONDS");
}

void DefineHook(CLI::App& app, Arguments& arguments) {
  const auto flags = std::make_shared<HookFlags>();
  CLI::App& hook =
      AddJsonCommand(app, arguments, "hook", nullptr,
                     "Be one command hook of Claude Code's, and log what the mods decide",
                     "hook install --mod guard.ts");
  // This is called after a subcommand's too.
  hook.callback([&arguments, flags] {
    if (arguments.perform) return;
    arguments.command = "hook";
    arguments.perform = std::bind_front(HookCommand, flags);
  });
  AddHookFlags(hook, arguments, *flags);
  DefineHookInstall(hook, arguments);
  // Without a group it is in no help.
  AddCommand(hook, arguments, "keep", KeepCommand, "Keep a script mod's process for firings", "")
      .group("")
      ->add_option("words", arguments.paths);
}

}  // namespace modrail::cli
