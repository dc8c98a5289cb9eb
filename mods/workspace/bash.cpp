#include <absl/cleanup/cleanup.h>
#include <unistd.h>

#include <cmath>

#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "modrail/mods/running_commands.hpp"
#include "mods/common/caches.hpp"
#include "mods/common/credentials.hpp"
#include "mods/common/set_variables.hpp"
#include "mods/common/standard_tools.hpp"
#include "mods/common/tuning.hpp"
#include "mods/workspace/background.hpp"
#include "mods/workspace/bash_result.hpp"
#include "mods/workspace/monitor.hpp"
#include "mods/workspace/tools.hpp"

namespace modrail::mods::workspace {
namespace {

constexpr double kDefaultTimeoutMs = 120'000;
constexpr double kTimeoutMaxMs = 600'000;
constexpr const char* kBackgroundKey = "background";  // Only the first edition writes it.
constexpr const char* kApprovedHostsKey = "hosts";

struct Timeouts {
  double usual_ms = kDefaultTimeoutMs;
  double most_ms = kTimeoutMaxMs;
};

Timeouts TimeoutsInForce(const TuningValues& values) {
  constexpr double kDayMs = 86'400'000;
  const auto given = values.Number("BASH_DEFAULT_TIMEOUT_MS", kDayMs);
  const double most = std::max(values.Number("BASH_MAX_TIMEOUT_MS", kDayMs).value_or(kTimeoutMaxMs),
                               given.value_or(0));
  return {std::ceil(std::min(given.value_or(kDefaultTimeoutMs), most)), std::ceil(most)};
}

std::int64_t TimeoutFor(const TuningValues& values, const Json& input) {
  const Timeouts timeouts = TimeoutsInForce(values);
  return static_cast<std::int64_t>(
      std::min(input.value("timeout", timeouts.usual_ms), timeouts.most_ms));
}

// The workplace keeps the environment alive. An end that may be the start of a secret is kept back.
Task<std::string> PeekAt(std::shared_ptr<Workplace> /*owner*/, environments::Environment* where,
                         environments::PeekAtShell request) {
  const Result<std::string> output = co_await where->Ask(request);
  co_return output ? StreamMasker().Take(output.value(), request.secrets) : "";
}

class Shell {
 public:
  Shell(const SessionInfo& session, Options options, std::shared_ptr<Attempts> attempts)
      : options_(std::move(options)),
        session_id_(session.id),
        workplace_(Workplace::Of(session)),
        attempts_(std::move(attempts)) {
    const auto folder = FolderOfTools(options_.cache.value_or(""), session);
    if (!folder.empty()) local_scratch_ = folder / "scratch";
    long_outputs_ = std::make_unique<LongOutputs>(folder.empty() ? folder : folder / "outputs");
  }

  std::optional<Observed> BeginRun(const TurnStart&) const {
    ++workplace_->runs[session_id_];
    return std::nullopt;
  }

  // What a run leaves running ends with it if it is cancelled, or runs out of time.
  Task<TurnComplete::Answer> EndRun(Host& host, const TurnComplete& end,
                                    Next<TurnComplete> next) const {
    if (end.status == RunStatus::kCancelled ||
        (end.error && end.error->code == ErrorCode::kMaxTime)) {
      cut_runs_->insert(workplace_->runs[session_id_]);
      co_await EndProcesses(host, {session_id_, workplace_->runs[session_id_]});
    }
    co_return co_await next(end);
  }

  // The environment goes on when a subagent's session closes.
  Task<Observed> Close(Host& host, const SessionClose& event, Next<SessionClose> next) const {
    co_await EndProcesses(host, {session_id_});
    co_return co_await next(event);
  }

  void EndLocalProcesses() const {
    workplace_->here->service()->commands().End({session_id_});
    workplace_->runs.erase(session_id_);
  }

  // It is what is left if the machine went down during an earlier opening. Only now is the session
  // held, so that it cannot be another process's. A sandbox's command may have left a link there.
  std::optional<Observed> RemoveOldOutput(const SessionOpen&) const {
    std::error_code ignored;
    const auto folder = environments::BackgroundFolder(local_scratch_, session_id_);
    if (!local_scratch_.empty() &&
        OpenWithoutLinks(RealPath(local_scratch_) / "background").get() >= 0 &&
        workplace_->is_local())
      std::filesystem::remove_all(folder, ignored);
    return std::nullopt;
  }

  Task<ToolResult> Run(Host& host, const ToolInvocation& call) const {
    const Result<environments::Once> once = attempts_->OnceFor(call);
    if (!once) co_return FailureOf(once.error());
    const environments::RunShell request = co_await RequestFor(host, call);
    if (workplace_->containment)
      co_await OpenApprovedHosts(host, Member(call.input, rules::kMoreHostsKey));
    environments::Environment& where = workplace_->For("Bash", call.input);
    const auto running = RunningCommands::Of(host.session());
    const auto entry = running->peeks.insert(
        running->peeks.end(),
        std::bind_front(PeekAt, workplace_, &where,
                        environments::PeekAtShell{session_id_, host.secrets()}));
    const absl::Cleanup forget = [&] { running->peeks.erase(entry); };
    const auto ended = co_await workplace_->Change(where, request, once.value());
    if (!ended) co_return FailureOf(ended.error());
    const environments::ShellResult& result = ended.value();
    if (result.is_directory_gone) {
      (co_await host.ChangeDirectory(workplace_->RootFor(host.session()))).value();
      co_return ToolResult::Failure(Concat("Not run: the current directory ",
                                           request.launch.directory, " is gone. It is now ",
                                           host.cwd().string(), "."));
    }
    if (result.directory && !TuningValues(host).IsOn("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR"))
      (void)co_await host.ChangeDirectory(*result.directory);
    if (!result.output_file) co_return co_await Conclude(request, result);
    const BackgroundCommand started{.workplace = workplace_,
                                    .where = &where,
                                    .cut_runs = cut_runs_,
                                    .session_id = session_id_,
                                    .run = request.launch.run,
                                    .tool_use_id = call.tool_use_id,
                                    .command = request.command,
                                    .description = StringMember(call.input, "description"),
                                    .output = *result.output_file,
                                    .may_outlive = attempts_->reattaches(),
                                    .watch = WatchOf(call)};
    co_return WithNotes(co_await FollowCommand(host, started), result.notes);
  }

  const std::shared_ptr<Watches>& watches() const { return watches_; }

 private:
  std::optional<Watch> WatchOf(const ToolInvocation& call) const {
    const auto found = watches_->find(call.made_under);
    return found == watches_->end() ? std::nullopt : std::optional(found->second);
  }

  Task<ToolResult> Conclude(const environments::RunShell& request,
                            const environments::ShellResult& ended) const {
    ToolResult result = ResultOfCommand(request, ended);
    if (ended.longer_output)
      co_await long_outputs_->Keep(MaskSecrets(*ended.longer_output, request.launch.secrets),
                                   result.structured);
    co_return WithNotes(std::move(result), ended.notes);
  }

  // That the call runs means that its hosts were approved, and they stay so for the session.
  Task<> OpenApprovedHosts(Host& host, const Json& asked) const {
    Json hosts = (co_await host.GetState(kApprovedHostsKey)).value().value;
    const std::size_t known = hosts.size();
    for (const Json& each : asked) {
      if (std::count(hosts.begin(), hosts.end(), each) == 0) hosts.push_back(each);
    }
    if (hosts.size() > known) (co_await host.SetState(kApprovedHostsKey, hosts)).value();
    if (!hosts.empty()) workplace_->environment->AllowHosts(hosts);
  }

  Task<> EndProcesses(Host& host, environments::EndProcesses which) const {
    workplace_->here->service()->commands().End(which);
    if (workplace_->is_local()) co_return;
    const auto end = [&]() -> Task<Result<Json>> {
      BOOST_OUTCOME_CO_TRY(co_await workplace_->environment->Ask(which));
      co_return Json::object();
    };
    (void)co_await host.Perform({"environment.tidy", nullptr, true, end});
  }

  environments::Launch LaunchFor(Host& host, const std::string& scratch) const {
    Command command{.directory = host.cwd()};
    WithholdCredentials(host,
                        options_.env.is_object() ? options_.env.get<Variables>() : Variables(),
                        options_.client_keys.value_or(Variables()), command);
    ApplySetVariables(host, command);
    environments::Launch launch =
        workplace_->LaunchOf(session_id_, std::move(command), host.secrets());
    for (const std::string& name : options_.pass_env.value_or(std::vector<std::string>())) {
      if (host.variables().contains(name)) continue;
      if (const char* inherited = std::getenv(name.c_str())) launch.variables[name] = inherited;
      if (options_.env.contains(name)) launch.variables[name] = options_.env[name];
    }
    launch.variables["CLAUDECODE"] = "1";
    launch.variables["CLAUDE_CODE_SESSION_ID"] = session_id_;
    // Elsewhere the number would be that of another process, or of none.
    if (workplace_->is_local()) launch.variables["CLAUDE_PID"] = std::to_string(getpid());
    if (!scratch.empty()) launch.variables["MODRAIL_SCRATCH"] = scratch;
    return launch;
  }

  Task<environments::RunShell> RequestFor(Host& host, const ToolInvocation& call) const {
    const std::string scratch =
        workplace_->is_local() ? local_scratch_.string() : workplace_->layout.scratch;
    environments::RunShell request{.launch = LaunchFor(host, scratch),
                                   .command = StringMember(call.input, "command"),
                                   .scratch = scratch};
    request.launch.variables["MODRAIL_IDEMPOTENCY_KEY"] = call.idempotency_key;
    const TuningValues values(host);
    if (const std::string bytes = values.Text("BASH_MAX_OUTPUT_LENGTH"); !bytes.empty())
      request.launch.variables["BASH_MAX_OUTPUT_LENGTH"] = bytes;
    if (WatchOf(call)) {
      request.is_watched = true;
    } else if (!call.input.value("run_in_background", false)) {
      request.timeout_ms = TimeoutFor(values, call.input);
    }
    if (options_.prelude_from) {
      const Json value =
          (co_await host.GetState("shell_prelude", options_.prelude_from)).value().value;
      if (value.is_string()) request.prelude = value;
    }
    co_return request;
  }

  Options options_;
  std::string session_id_;
  std::shared_ptr<Workplace> workplace_;
  std::shared_ptr<Attempts> attempts_;
  std::filesystem::path local_scratch_;
  std::unique_ptr<LongOutputs> long_outputs_;
  std::shared_ptr<CutRuns> cut_runs_ = std::make_shared<CutRuns>();
  std::shared_ptr<Watches> watches_ = std::make_shared<Watches>();
};

// For a session that the first edition has left: its background commands ended with that opening.
Task<Briefing> TellOfEndedCommands(Host& host, const SessionStart& event, Next<SessionStart> next) {
  Briefing briefing = co_await next(event);
  const Json commands = (co_await host.GetState(kBackgroundKey)).value().value;
  if (commands.empty()) co_return briefing;
  (co_await host.SetState(kBackgroundKey, nullptr)).value();
  briefing.context.push_back(
      Concat("The session was closed meanwhile. These background commands were killed if they had "
             "not finished, and their output is gone: ",
             DumpJson(commands)));
  co_return briefing;
}

Tool BashTool(const std::shared_ptr<Shell>& shell) {
  return {.name = "Bash",
          .description =
              "Runs a command in bash, with no terminal and no input, and gives what it printed. "
              "The directory carries over to later calls; variables do not. Long output is cut in "
              "the middle. To read, search or edit files, prefer the tools made for that.",
          .input_schema = ObjectSchema(R"json({
            "command": {"type": "string", "minLength": 1},
            "description": {"type": "string", "description": "What it is for, in a few words."},
            "timeout": {"type": "number", "minimum": 1,
                        "description": "Milliseconds; 120000 by default, 600000 at most."},
            "run_in_background": {"type": "boolean",
                                  "description": "Return at once, with the path of its output."}})json",
                                       {"command"}),
          .run = std::bind_front(&Shell::Run, shell)};
}

// `tool` is Bash as it is registered now.
template <class E>
Task<typename E::Answer> TellOfTimeouts(std::shared_ptr<Tool> tool, Host& host, const E& event,
                                        Next<E> next) {
  const typename E::Answer answer = co_await next(event);
  const Timeouts timeouts = TimeoutsInForce(TuningValues(host));
  const std::string text =
      Concat("Milliseconds; ", static_cast<std::int64_t>(timeouts.usual_ms), " by default, ",
             static_cast<std::int64_t>(timeouts.most_ms), " at most.");
  Json& told = tool->input_schema["properties"]["timeout"]["description"];
  if (told == text) co_return answer;
  told = text;
  host.ReplaceTool(*tool).value();
  co_return answer;
}

void AddSandboxInputs(const rules::Containment& containment, Json& properties) {
  if (containment.may_be_left) {
    properties[rules::kLeaveSandboxKey] = {
        {"type", "boolean"},
        {"description",
         "Ask the user to run it outside the sandbox. Use it only after the sandbox has refused "
         "what the task needs."}};
  }
  if (!containment.hosts.is_closed) {
    properties[rules::kMoreHostsKey] = {{"type", "array"},
                                        {"items", {{"type", "string"}}},
                                        {"maxItems", 20},
                                        {"description",
                                         "Hosts that it needs and that the sandbox has refused. "
                                         "The user is asked, and a yes holds for the session."}};
  }
}

}  // namespace

void RegisterBash(Registrar& on, Options options, const std::shared_ptr<Attempts>& attempts) {
  const auto workplace = Workplace::Of(on.session());
  const auto shell = std::make_shared<Shell>(on.session(), std::move(options), attempts);
  Tool tool = BashTool(shell);
  tool.reattaches = attempts->reattaches();
  if (workplace->containment)
    AddSandboxInputs(*workplace->containment, tool.input_schema["properties"]);
  // Mods and hooks that were written for Claude Code pass it whether or not there is a sandbox.
  if (!workplace->containment && on.session().edition >= 2)
    tool.input_schema["properties"][rules::kLeaveSandboxKey] = {
        {"type", "boolean"}, {"description", "Does nothing here."}};
  on.Tool(tool);
  if (on.session().edition >= 2) AddStandardTool(on, MonitorTool(shell->watches()));
  on.Event<TurnStart>(std::bind_front(&Shell::BeginRun, shell));
  on.Event<TurnComplete>(std::bind_front(&Shell::EndRun, shell));
  on.Event<SessionStart>({{"source", "resume"}}, TellOfEndedCommands);
  on.Event<SessionOpen>(std::bind_front(&Shell::RemoveOldOutput, shell));
  if (on.session().edition >= 2) {
    const auto registered = std::make_shared<Tool>(std::move(tool));
    on.Event<SessionOpen>(std::bind_front(TellOfTimeouts<SessionOpen>, registered));
    on.Event<EnvSet>(std::bind_front(TellOfTimeouts<EnvSet>, registered));
  }
  if (on.session().agent && !workplace->is_local())
    on.Event<SessionClose>(std::bind_front(&Shell::Close, shell));
  on.Keep(std::shared_ptr<void>(nullptr, [shell](void*) { shell->EndLocalProcesses(); }));
}

}  // namespace modrail::mods::workspace
