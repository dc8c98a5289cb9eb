// The mod: picks an event's hooks, runs them together, and combines their answers in order.

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <set>

#include "modrail/base/clock.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "mods/common/caches.hpp"
#include "mods/common/claude/transcript.hpp"
#include "mods/common/claude/unhonoured.hpp"
#include "mods/common/conversation_id.hpp"
#include "mods/common/file_watch.hpp"
#include "mods/common/session_modes.hpp"
#include "mods/common/workplace.hpp"
#include "mods/hooks/bridge.hpp"
#include "platform/files.hpp"
#include "rules/policy.hpp"

namespace modrail::mods::hooks {
namespace {

constexpr std::size_t kTextCharactersMax = 10'000;
constexpr std::size_t kPreviewCharacters = 2'000;
constexpr std::size_t kBackgroundHooksMax = 64;
constexpr std::chrono::milliseconds kBackgroundGrace{1500};

// The length in bytes of the first `count` characters.
std::size_t LengthOf(const std::string& text, std::size_t count) {
  std::size_t end = 0;
  for (; end < text.size(); ++end) {
    if ((static_cast<unsigned char>(text[end]) & 0xC0) != 0x80 && count-- == 0) break;
  }
  return end;
}

// Hooks know a subagent by its `agent_id`, within the session at the top.
const std::string& RootId(const SessionInfo& session) {
  return session.agent ? session.agent->root_id : session.id;
}

// A hook may keep files under the session's id, and a backtest must neither read nor change those
// of the real session.
std::string ScratchId(const SessionInfo& session) {
  static const std::string own = ShortDigest({Concat(getpid(), " ", Clock::System()->NowMs())});
  return Concat(RootId(session), "-backtest-", own.substr(0, 8));
}

std::filesystem::path FolderOf(const Setup& setup, const SessionInfo& session) {
  if (!session.is_recorded && session.performs_effects)
    return ScratchCache(setup.cache, session.id, kHooksMod);
  return SessionCache(setup.cache, session.log_name, RootId(session));
}

std::filesystem::path TranscriptFile(const std::filesystem::path& folder,
                                     const SessionInfo& session) {
  if (!session.agent) return folder / (session.id + ".jsonl");
  return folder / RootId(session) / "subagents" / Concat("agent-", session.id, ".jsonl");
}

// Whether the hook runs in this session. An agent that a hook started is guarded in its calls, but
// starts no more judges and sets off no other hooks.
bool AppliesIn(const Hook& hook, const SessionInfo& session) {
  if (!hook.agent_type.empty()) return session.agent && session.agent->type == hook.agent_type;
  if (!session.agent || session.agent->spawned_by != kHooksMod) return true;
  return hook.event->matched == "tool" && !hook.asks_model();
}

Task<bool> IsSkillInUse(Host& host, const Hook& hook) {
  if (host.session().edition < 2) co_return false;
  const Json files = (co_await host.GetState(kHookedKey, kCommandsMod)).value().value;
  co_return std::count(files.begin(), files.end(), hook.file) != 0;
}

// The matchers of FileChanged also name the files of the current directory that are watched.
std::vector<std::string> FilesNamedBy(const std::vector<Hook>& hooks) {
  std::vector<std::string> names;
  for (const Hook& hook : hooks) {
    if (hook.event->name != "FileChanged") continue;
    for (const auto name : absl::StrSplit(hook.matcher.text(), '|', absl::SkipWhitespace()))
      names.emplace_back(absl::StripAsciiWhitespace(name));
  }
  return names;
}

// What background hooks have said and the model has not yet heard. It is state, to outlast a crash.
struct Waiting {
  std::vector<std::string> texts;
  std::optional<bool> wakes;
  MODRAIL_FIELDS(Waiting, texts, wakes)
};

// Gives what was there before `change`.
Task<Waiting> ChangeWaiting(Host& host, std::function<Waiting(Waiting)> change) {
  while (true) {
    const StateValue stored = (co_await host.GetState("waiting")).value();
    const Waiting before =
        stored.value.is_null() ? Waiting() : FromJson<Waiting>(stored.value).value();
    const Waiting after = change(before);
    if (after == before ||
        (co_await host.SetState("waiting", ToJson(after), stored.version)).value().is_set)
      co_return before;
  }
}

class HookRunner : public std::enable_shared_from_this<HookRunner> {
 public:
  HookRunner(std::shared_ptr<const Setup> setup, const SessionInfo& session,
             SessionProcesses processes)
      : setup_(std::move(setup)),
        folder_(FolderOf(*setup_, session)),
        executor_(setup_, folder_, std::move(processes)),
        transcript_(TranscriptFile(folder_, session), session),
        mode_(setup_->mode),
        is_scratch_(!session.is_recorded && session.performs_effects) {}
  HookRunner(const HookRunner&) = delete;
  HookRunner& operator=(const HookRunner&) = delete;
  ~HookRunner() {
    if (std::error_code ignored; is_scratch_) std::filesystem::remove_all(folder_, ignored);
  }

  void Declare(Registrar& on) const {
    for (std::size_t index = 0; const Hook& hook : setup_->hooks) {
      Listener listener{.owner = hook.file,
                        .pattern = Concat("classic.", hook.event->name),
                        .description = Concat(hook.event->name, " [", hook.Label(), "]"),
                        .firings = {firings_, &(*firings_)[index++]}};
      if (hook.event->matched == "tool")
        listener.takes_tool = [matcher = hook.matcher](const std::string& tool) {
          return matcher.Matches(tool);
        };
      if (IsLeftOut(hook)) {
        listener.pattern.clear();
        listener.description +=
            ", which " + (hook.spared_because.empty() ? "is async" : hook.spared_because);
      }
      on.Declare(std::move(listener));
    }
  }

  Task<Observed> Open(Host& host, const SessionOpen& event, Next<SessionOpen> next) {
    // A background hook may end after the call that started it has settled.
    session_host_ = host;
    const StateValue updates = (co_await host.GetState(kUpdatesKey, kPermissionsMod)).value();
    for (const Json& update : updates.value) NoteMode(update);
    // A subagent begins with its parent's state, but is not the one who was to be told.
    if (host.session().agent)
      co_await ChangeWaiting(host, [](const Waiting&) { return Waiting(); });
    WatchNamedFiles();
    co_return co_await next(event);
  }

  Task<Json> Handle(const HookEvent* event, Host& host, const JsonEvent& raised,
                    Next<JsonEvent> next) {
    // What a hook's own tool call raises would start hooks without end.
    if (host.origin() == kHooksMod) co_return co_await next(raised);
    if (event->name == "CwdChanged") WatchNamedFiles();
    Verdict verdict = co_await RunAll(*event, host, raised.fields);
    co_await TakeWaiting(*event, host, verdict);
    for (const Json& update : verdict.updated_permissions) NoteMode(update);
    if (verdict.decision == Decision::kDeny || (event->gate && (verdict.block || verdict.halt)))
      co_return AnswerOf(*event, verdict);
    JsonEvent onward = raised;
    if (event->name == "PreToolUse" && verdict.updated_input)
      onward.fields["input"] = *verdict.updated_input;
    verdict.Merge(VerdictOf(co_await next(onward)));
    co_return AnswerOf(*event, verdict);
  }

  // A subagent's hooks read this session's transcript, and cannot bring it up to date.
  Task<AgentSpawn::Answer> Spawn(Host& host, const AgentSpawn& event, Next<AgentSpawn> next) {
    co_await UpdateTranscript(host);
    co_return co_await next(event);
  }

 private:
  // In a backtest, one in the background could decide nothing.
  bool IsLeftOut(const Hook& hook) const {
    return !hook.spared_because.empty() || (hook.in_background && is_scratch_);
  }

  Result<void> Watch(const std::string& owner, const Json& paths) {
    if (!session_host_ || session_host_->session().agent) return Ok();
    return WatchFiles(*session_host_, Concat(kHooksMod, " ", owner), paths);
  }

  void WatchNamedFiles() {
    if (const auto names = FilesNamedBy(setup_->hooks); !names.empty())
      (void)Watch("matchers", names);
  }

  void NoteMode(const Json& update) {
    if (StringMember(update, "type") == "setMode" && rules::ParseMode(StringMember(update, "mode")))
      mode_ = update["mode"];
  }

  Task<std::vector<const Hook*>> Select(const HookEvent& event, Host& host,
                                        const Json& fields) const {
    const std::string matched = MatchedIn(event, fields);
    std::vector<const Hook*> chosen;
    std::set<std::string_view> actions;
    for (const Hook& hook : setup_->hooks) {
      if (IsLeftOut(hook)) continue;
      if (hook.event != &event || !AppliesIn(hook, host.session()) ||
          !hook.matcher.Matches(matched))
        continue;
      if (hook.is_of_skill && !co_await IsSkillInUse(host, hook)) continue;
      if (hook.condition &&
          !co_await MeetsCondition(host, *hook.condition, matched, Member(fields, "input")))
        continue;
      ++(*firings_)[&hook - setup_->hooks.data()];
      if (actions.insert(hook.action).second) chosen.push_back(&hook);
    }
    co_return chosen;
  }

  // Doubt selects.
  Task<bool> MeetsCondition(Host& host, const rules::Rule& written, const std::string& tool,
                            const Json& input) const {
    const ToolCheck call{tool, "", input, false, host.cwd()};
    if (!rules::MaySelectByPaths(written, tool))
      co_return rules::Selects(written, tool, input, call.cwd, setup_->home,
                               rules::FileView(rules::PathFacts()), host.session().edition >= 2);
    const auto workplace = Workplace::Of(host.session());
    const rules::Policy policy =
        Placed({.deny = {written}, .root = written.anchors().root, .home = setup_->home},
               workplace->layout);
    const auto files = co_await workplace->Look(host, call, policy);
    co_return !files || std::ranges::any_of(policy.deny, [&](const rules::Rule& rule) {
      return rules::Selects(rule, tool, input, call.cwd, policy.home, files.value());
    });
  }

  Task<> UpdateTranscript(Host& host) {
    if (!host.session().performs_effects) co_return;
    if (const auto updated = co_await transcript_.Update(host);
        !updated && !std::exchange(transcript_failed_, true) && session_host_) {
      (void)co_await session_host_->Log("hooks get no transcript: " + updated.error().message,
                                        Severity::kWarning);
    }
  }

  Task<Json> Payload(const HookEvent& event, Host& host, const Json& fields) {
    const SessionInfo& session = host.session();
    if (!session.agent || event.name == "SubagentStop") co_await UpdateTranscript(host);
    Json payload = PayloadOf(event, fields);
    if (!setup_->main_agent.empty()) payload.emplace("agent_type", setup_->main_agent);
    if (session.agent)
      payload.update({{"agent_id", session.id}, {"agent_type", session.agent->type}});
    AddFactsOfSession(host, event, payload);
    if (event.name == "SubagentStop") payload["agent_transcript_path"] = transcript_.file();
    payload.update(
        {{"session_id", ConversationId(host, is_scratch_ ? ScratchId(session) : RootId(session))},
         {"transcript_path", folder_ / (RootId(session) + ".jsonl")},
         {"cwd", host.cwd()},
         {"permission_mode", SessionModes::Of(session, mode_)}});
    co_return payload;
  }

  Task<Verdict> RunAll(const HookEvent& event, Host& host, const Json& fields) {
    std::vector<const Hook*> chosen = co_await Select(event, host, fields);
    Verdict merged;
    if (chosen.empty()) co_return merged;
    const Json payload = co_await Payload(event, host, fields);
    std::vector<std::optional<Execution>> executions(chosen.size());
    std::vector<Task<>> tasks;
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      if (chosen[i]->in_background) {
        StartInBackground(co_await asio::this_coro::executor, host, *chosen[i], fields, payload);
      } else {
        tasks.push_back(StoreResult(executor_.Run(host, *chosen[i], payload), executions[i]));
      }
    }
    co_await WhenAll(std::move(tasks));
    bool is_in_doubt = false;
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      if (!executions[i]) continue;
      Verdict verdict = co_await Settle(host, *chosen[i], *executions[i], fields);
      is_in_doubt = is_in_doubt || verdict.failure_course == OnFailure::kAsk;
      merged.Merge(std::move(verdict));
    }
    // One hook's yes does not answer for another that failed.
    if (is_in_doubt && event.name == "PermissionRequest" && merged.decision == Decision::kAllow)
      co_return Verdict();
    co_return merged;
  }

  // Reads one hook's answer, and does what in it is not for the bus.
  Task<Verdict> Settle(Host& host, const Hook& hook, const Execution& execution,
                       const Json& fields) {
    Verdict verdict = Interpret(hook, execution, fields);
    if (host.session().edition < 2) verdict.session_title.reset();
    if (!verdict.watch_paths.is_null() && host.session().edition >= 2) {
      if (const auto watched = Watch(hook.identity, verdict.watch_paths); !watched)
        verdict.failure = Concat("the hook [", hook.Label(), "]: ", watched.error().message);
    }
    if (verdict.failure) {
      host.ReportFailure(Concat("classic.", hook.event->name), *verdict.failure,
                         verdict.failure_course, execution.timed_out);
    }
    for (std::string& text : verdict.context) text = co_await Capped(host, hook, std::move(text));
    for (std::optional<std::string>* text : {&verdict.reason, &verdict.block}) {
      if (*text) *text = co_await Capped(host, hook, std::move(**text));
    }
    for (const std::string& notice : verdict.notices)
      (void)co_await host.Log(co_await Capped(host, hook, notice), Severity::kWarning);
    if (!verdict.unhonoured.empty())
      co_await TellOfUnhonoured(host, Concat("the hook [", hook.Label(), "]"), verdict.unhonoured);
    if (execution.env) co_await KeepExports(host, hook, *execution.env);
    co_return verdict;
  }

  Task<std::string> Capped(Host& host, const Hook& hook, std::string text) const {
    if (LengthOf(text, kTextCharactersMax) == text.size()) co_return text;
    text = MaskSecrets(std::move(text), host.secrets());  // The cut might part one.
    const std::string file = folder_ / ("output-" + ShortDigest({text}) + ".txt");
    const auto save = [&]() -> Task<Result<Json>> {
      BOOST_OUTCOME_CO_TRY(co_await RunBlocking([&] { return ReplaceFile(file, text, {}); }));
      co_return Json(file);
    };
    const Result<Json> saved =
        co_await host.Perform({"hook.output", ShortDigest({text}), true, save});
    const std::string rest =
        saved ? "all of it is in " + saved.value().get<std::string>() : saved.error().message;
    (void)co_await host.Log(
        Concat("the hook [", hook.Label(), "] gave more than ", kTextCharactersMax,
               " characters, so only the start is passed on; ", rest),
        Severity::kWarning);
    co_return Concat(text.substr(0, LengthOf(text, kPreviewCharacters)),
                     "\n[This is the start of a longer text; ", rest, "]");
  }

  // By hook, so that a rerun replaces its lines, and a hook that runs only at startup keeps them.
  static Task<> KeepExports(Host& host, const Hook& hook, const std::string& text) {
    Json exports = (co_await host.GetState("exports")).value().value;
    const std::string id = ShortDigest({hook.identity});
    const auto own = std::find_if(exports.begin(), exports.end(),
                                  [&](const Json& each) { return each[0] == id; });
    if (own != exports.end() && (*own)[1] == text) co_return;
    (own != exports.end() ? *own : exports.emplace_back()) = Json::array({id, text});
    std::string prelude;
    for (const Json& each : exports) prelude += each[1].get<std::string>() + "\n";
    (co_await host.SetState("exports", exports)).value();
    (co_await host.SetState("shell_prelude", prelude)).value();
  }

  void StartInBackground(const asio::any_io_executor& executor, Host& host, const Hook& hook,
                         const Json& fields, const Json& payload) {
    std::erase_if(background_, [](const auto& job) { return job->done(); });
    if (background_.size() < kBackgroundHooksMax) {
      background_.push_back(Job::Start(
          executor, Finish(shared_from_this(), executor_.Run(host, hook, payload), hook, fields)));
    } else {
      host.ReportFailure(Concat("classic.", hook.event->name),
                         Concat("the hook [", hook.Label(), "] is skipped: ", kBackgroundHooksMax,
                                " are running in the background"),
                         false);
    }
  }

  static Task<> Finish(std::shared_ptr<HookRunner> self, Task<Execution> running, const Hook& hook,
                       Json fields) {
    const Execution execution = co_await std::move(running);
    if (!self->session_host_) co_return;
    Host host = *self->session_host_;
    const Verdict verdict = co_await self->Settle(host, hook, execution, fields);
    Waiting said;
    for (const auto* texts : {&verdict.context, &verdict.notices}) {
      for (const std::string& text : *texts)
        said.texts.push_back(text.substr(0, LengthOf(text, kTextCharactersMax)));
    }
    if (hook.rewakes && execution.exit_code == 2) {
      said.texts.push_back(
          co_await self->Capped(host, hook, execution.err.empty() ? execution.out : execution.err));
      said.wakes = true;
    } else if (verdict.block || verdict.decision > Decision::kAllow || verdict.halt) {
      (void)co_await host.Log(
          Concat("the hook [", hook.Label(), "] objected, but an async hook cannot decide"),
          Severity::kWarning);
    }
    if (said.texts.empty()) co_return;
    co_await ChangeWaiting(host, [&](Waiting waiting) {
      waiting.texts.insert(waiting.texts.end(), said.texts.begin(), said.texts.end());
      if (said.wakes) waiting.wakes = true;
      return waiting;
    });
  }

  // Hands on what could not be said at the event where it arose.
  Task<> TakeWaiting(const HookEvent& event, Host& host, Verdict& verdict) {
    if (event.name == "SessionStart") waiting_halt_ = verdict.halt;
    if (event.name == "UserPromptSubmit" && waiting_halt_) verdict.halt = waiting_halt_;
    const bool reaches_model =
        (event.name == "UserPromptSubmit" && !verdict.block && !verdict.halt) ||
        event.name == "PostToolBatch";
    if ((reaches_model || event.name == "Stop") &&
        std::ranges::any_of(setup_->hooks, &Hook::in_background)) {
      const auto is_due = [&](const Waiting& waiting) { return reaches_model || waiting.wakes; };
      const Waiting waiting = co_await ChangeWaiting(
          host, [&](Waiting all) { return is_due(all) ? Waiting() : std::move(all); });
      if (is_due(waiting)) std::ranges::copy(waiting.texts, std::back_inserter(verdict.context));
    }
    if (event.name == "SessionEnd" && !background_.empty()) {
      const auto join = [](Task<> all) -> Task<bool> { co_return co_await std::move(all), true; };
      co_await Clock::System()->Within(kBackgroundGrace,
                                       join(Job::Join(std::exchange(background_, {}))));
    }
  }

  std::shared_ptr<const Setup> setup_;
  std::filesystem::path folder_;
  Executor executor_;
  Transcript transcript_;
  bool transcript_failed_ = false;
  std::shared_ptr<std::vector<std::int64_t>> firings_ =
      std::make_shared<std::vector<std::int64_t>>(setup_->hooks.size());
  std::string mode_;
  bool is_scratch_;
  std::optional<Host> session_host_;
  std::vector<std::shared_ptr<Job>> background_;
  std::optional<std::string> waiting_halt_;
};

bool NeedsHandler(const Setup& setup, const HookEvent& event) {
  const bool delivers = event.name == "UserPromptSubmit" || event.name == "PostToolBatch" ||
                        event.name == "Stop" || event.name == "SessionEnd";
  return std::ranges::any_of(setup.hooks, [&](const Hook& hook) {
    return hook.event == &event || (delivers && hook.in_background) ||
           (event.name == "UserPromptSubmit" && hook.event->name == "SessionStart") ||
           (event.name == "CwdChanged" && hook.event->name == "FileChanged");
  });
}

}  // namespace

Mod MakeMod(Setup setup) {
  return {kHooksMod,
          [setup = std::make_shared<const Setup>(std::move(setup))](Registrar& on, const Json&) {
            if (setup->hooks.empty()) return;
            const auto runner =
                std::make_shared<HookRunner>(setup, on.session(), SessionProcesses::Register(on));
            runner->Declare(on);
            // Not an owner: the runner keeps this handler's Host, and so the handler.
            on.Event<SessionOpen>(std::bind_front(&HookRunner::Open, runner.get()));
            on.Agent(JudgeAgent());
            if (!on.session().agent)
              on.Event<AgentSpawn>(std::bind_front(&HookRunner::Spawn, runner));
            for (const HookEvent& event : HookEvents()) {
              if (NeedsHandler(*setup, event))
                on.Pattern(Concat("classic.", event.name),
                           std::bind_front(&HookRunner::Handle, runner, &event));
            }
          }};
}

std::string Hook::Label() const {
  if (type == "command")
    return Abbreviate(arguments ? absl::StrJoin(*arguments, " ") : command, 200);
  if (type == "http") return "POST " + url.substr(0, url.find('?'));
  return asks_model() ? Concat(type, ": ", Abbreviate(prompt, 60)) : tool;
}

}  // namespace modrail::mods::hooks
