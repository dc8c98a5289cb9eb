#include "environments/sandbox/sandbox.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>

#include <re2/re2.h>

#include "environments/sandbox/bubblewrap.hpp"
#include "environments/sandbox/confinement.hpp"
#include "environments/sandbox/proxy.hpp"
#include "environments/sandbox/refusals.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;

// The names of this process's variables that hold credentials, or lead to a keeper of them.
std::set<std::string> CredentialVariablesOfProcess() {
  static const RE2 names(
      "(?i)(.*_)?(TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|(API|ACCESS|PRIVATE|SECRET)_?KEY(_ID)?)"
      "|SSH_AUTH_SOCK|DBUS_.*");
  std::set<std::string> found;
  for (const auto& [name, value] : VariablesOf({})) {
    if (RE2::FullMatch(name, names) || !FindSecrets({{"env", {{name, value}}}}).empty())
      found.insert(name);
  }
  return found;
}

// With these, git compares no more than what a hidden file's stand-in has of it.
void AddGitSettings(Variables& variables) {
  int count = 0;
  if (!absl::SimpleAtoi(variables["GIT_CONFIG_COUNT"], &count)) count = 0;
  for (const auto& [key, value] :
       {std::pair{"core.checkStat", "minimal"}, {"core.trustctime", "false"}}) {
    variables[Concat("GIT_CONFIG_KEY_", count)] = key;
    variables[Concat("GIT_CONFIG_VALUE_", count++)] = value;
  }
  variables["GIT_CONFIG_COUNT"] = Concat(count);
}

bool MayChangeFiles(std::string_view method, const Json& request) {
  const std::string& tool = StringMember(request, "tool");
  return method == RunShell::kMethod || method == RunProgram::kMethod ||
         method == StartPiped::kMethod || method == FsWrite::kName ||
         (method == UseFiles::kMethod && !rules::WrittenPathKey(tool).empty());
}

// These concern only what is running already.
bool NeedsNoSandbox(std::string_view method) {
  return method == EndProcesses::kMethod || method == ReadPiped::kMethod ||
         method == WritePiped::kMethod || method == KillPiped::kMethod ||
         method == PeekAtShell::kMethod || method == AwaitShell::kMethod ||
         method == ReadShell::kMethod || method == KillShell::kMethod;
}

// One start of bubblewrap. It ends with the last request that holds it.
struct Running {
  Running(std::shared_ptr<Connection> connection, std::shared_ptr<Job> proxy,
          std::vector<Mount> mounts)
      : connection(std::move(connection)), proxy(std::move(proxy)), mounts(std::move(mounts)) {}
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() { proxy->Cancel(); }

  std::shared_ptr<Connection> connection;
  std::shared_ptr<Job> proxy;
  std::vector<Mount> mounts;
  bool has_leftovers = false;
};

class Sandbox final : public Environment {
 public:
  explicit Sandbox(SandboxSettings settings)
      : settings_(std::move(settings)), gate_(std::make_shared<Gate>(settings_)) {}

  Task<Result<void>> Check() override {
    if (settings_.folder.empty())
      co_return Error{ErrorCode::kInvalidArgument,
                      "it needs a folder of its own; set HOME or XDG_CACHE_HOME"};
    BOOST_OUTCOME_CO_TRY(const fs::path executor, FindExecutor());
    settings_.readable.push_back(executor);
    settings_.read_only.push_back(executor);
    co_return co_await CheckBubblewrap(settings_);
  }

  Layout Describe() const override {
    return {kSandbox, settings_.root, settings_.home, settings_.folder / "scratch",
            "The tools run in a sandbox. They can write only the working directories, the scratch "
            "folder and a private /tmp. Some files are hidden or read-only, and only allowed hosts "
            "can be reached, through the proxy that the usual variables name. A result says what "
            "the sandbox has refused."};
  }

  void AllowHosts(const std::vector<std::string>& hosts) override { gate_->Approve(hosts); }

  Task<std::optional<std::string>> Refusal(fs::path path, bool writes) override {
    const auto turn = co_await mutex_.Lock();
    if (!co_await Refresh()) co_return std::nullopt;  // The request that follows will say why.
    if (!writes && settings_.may_be_left && IsOnlyInTmpOutside(path))
      co_return Concat("The sandbox has a /tmp of its own, which lacks ", path.native(), ".");
    co_return confinement_->Refusal(*plan_, path, writes);
  }

  Task<> BeginOutsideWork(fs::path path) override {
    const auto turn = co_await mutex_.Lock();
    if (confinement_ && co_await Refresh()) confinement_->Release(path);
  }

  Task<> EndOutsideWork() override {
    const auto turn = co_await mutex_.Lock();
    may_have_changed_ = false;
    if (confinement_) (void)co_await Refresh();
  }

  Task<Result<Json>> Send(std::string_view method, Envelope envelope) override {
    if (NeedsNoSandbox(method)) {
      if (running_) co_return co_await running_->connection->Send(method, std::move(envelope));
      if (method == EndProcesses::kMethod || method == KillPiped::kMethod) co_return Json::object();
      co_return Error{ErrorCode::kIo, "the sandbox has ended"};
    }
    const auto running = co_await Enter(/*shows_files=*/method != LookAtPaths::kMethod);
    if (!running)
      co_return Error{running.error().code, "the sandbox cannot start: " + running.error().message};
    if (MayChangeFiles(method, envelope.request))
      co_return co_await Change(*running.value(), method, std::move(envelope));
    co_return co_await running.value()->connection->Send(method, std::move(envelope));
  }

  Task<Result<std::vector<std::string>>> Close(bool is_run_over) override {
    const auto turn = co_await mutex_.Lock();
    running_.reset();
    co_return co_await RunBlocking([&]() -> Result<std::vector<std::string>> {
      notes_.clear();
      BOOST_OUTCOME_TRY(confinement_ ? Sweep() : SweepAfterCrash());
      confinement_.reset();
      SandboxSettings::Paths reserved = settings_.reserved;
      reserved.insert(reserved.begin(), settings_.root / rules::kWorktreesFolder);
      for (const fs::path& each : reserved) {
        if (IsReservation(each))
          Reservation::Take(each);  // A crash has left it, and this lets it go.
      }
      std::error_code ignored;
      if (is_run_over) (void)RemoveTree(settings_.folder / "tmp");
      fs::remove(watch_file(), ignored);
      return std::exchange(notes_, {});
    });
  }

  void Drop() override {
    is_dropped_ = true;
    running_.reset();
  }

 private:
  void Adapt(Launch& launch) override {
    if (!credentials_) credentials_ = CredentialVariablesOfProcess();
    Command command{.environment = std::move(launch.variables), .not_inherited = *credentials_};
    command.not_inherited.insert(launch.withheld.begin(), launch.withheld.end());
    launch.variables = VariablesOf(command);
    for (const std::string& name : settings_.hidden_variables) launch.variables.erase(name);
    for (const auto& [name, value] : ProxyVariables()) launch.variables[name] = value;
    // The usual places for caches are read-only, and npm's look for a new version would be a
    // refusal.
    for (const auto& [name, value] : {std::pair{"TMPDIR", "/tmp"},
                                      {"XDG_CACHE_HOME", "/tmp/.cache"},
                                      {"npm_config_cache", "/tmp/.cache/npm"},
                                      {"npm_config_update_notifier", "false"}}) {
      if (!command.environment.contains(name)) launch.variables[name] = value;
    }
    const auto is_in_root = [this](const fs::path& each) { return IsWithin(each, settings_.root); };
    if (!settings_.rules.empty() || std::ranges::any_of(settings_.hidden, is_in_root))
      AddGitSettings(launch.variables);
    launch.withheld.clear();
    launch.inherits = false;
  }

  bool IsOnlyInTmpOutside(const fs::path& path) const {
    std::error_code ignored;
    return plan_->covers.GrantAt(path) == Grant::kPrivate && fs::exists(path, ignored) &&
           !fs::exists(settings_.folder / path.relative_path(), ignored);
  }

  // What changes while no command can be running is a person's, and is left alone. It blocks.
  Result<void> Sweep() {
    if (!may_have_changed_ || !confinement_ || !plan_) return Ok();
    BOOST_OUTCOME_TRY(const auto notes, confinement_->Sweep(plan_->watch));
    notes_.insert(notes_.end(), notes.begin(), notes.end());
    return Ok();
  }

  fs::path watch_file() const { return settings_.folder / "watch.json"; }

  // The file is there for as long as a command may be changing something.
  void NoteWhetherChanging(bool is_changing) {
    may_have_changed_ = is_changing;
    if (is_changing) {
      std::ofstream(watch_file()) << DumpJson(ToJson(plan_->watch));
    } else {
      unlink(watch_file().c_str());
    }
  }

  // It blocks.
  Result<void> SweepAfterCrash() {
    const auto text = ReadFile(watch_file(), JsonLimits().bytes_max, {});
    const auto json = ParseJson(text ? text.value() : "");
    if (!json) return Ok();
    BOOST_OUTCOME_TRY(const auto watch, FromJson<Confinement::Watch>(json.value()));
    BOOST_OUTCOME_TRY(notes_, Confinement(settings_).Sweep(watch));
    return Ok();
  }

  // It blocks.
  Result<Confinement::Plan> SweepAndPlan() {
    BOOST_OUTCOME_TRY(MakePrivateFolder(settings_.folder / "scratch"));
    if (!confinement_) {
      BOOST_OUTCOME_TRY(SweepAfterCrash());
      confinement_.emplace(settings_);
    }
    BOOST_OUTCOME_TRY(Sweep());
    return confinement_->MakePlan();
  }

  // Ends the sandbox if its mounts no longer do. The mutex must be held.
  Task<Result<void>> Refresh() {
    if (is_dropped_) co_return Error{ErrorCode::kCancelled, "the session is closed"};
    BOOST_OUTCOME_CO_TRY(auto plan, co_await RunBlocking([this] { return SweepAndPlan(); }));
    if (running_ && (!running_->connection->is_alive() ||
                     !std::ranges::includes(running_->mounts, plan.covers.mounts()))) {
      if (running_->has_leftovers)
        notes_.emplace_back(
            "The sandbox had to start again to protect a new file, which has ended the commands in "
            "the background.");
      running_.reset();
      BOOST_OUTCOME_CO_TRY(plan, co_await RunBlocking([this] { return SweepAndPlan(); }));
    }
    plan_ = std::move(plan);
    NoteWhetherChanging(changes_under_way_ > 0 || (running_ && running_->has_leftovers));
    co_return Ok();
  }

  // What it is to cover may go meanwhile, as a worktree does. The mutex must be held.
  Task<Result<Bubble>> Start(Hello hello) {
    constexpr int kStartsMax = 4;
    for (int starts = 1;; ++starts) {
      const std::vector<Mount> mounts = plan_->covers.mounts();
      Result<Bubble> bubble = co_await StartBubble(settings_, mounts, hello);
      if (bubble || starts == kStartsMax) co_return std::move(bubble);
      BOOST_OUTCOME_CO_TRY(co_await Refresh());
      if (plan_->covers.mounts() == mounts) co_return std::move(bubble);
    }
  }

  Task<Result<std::shared_ptr<Running>>> Enter(bool shows_files) {
    const auto turn = co_await mutex_.Lock();
    if (shows_files || !running_ || !running_->connection->is_alive()) {
      BOOST_OUTCOME_CO_TRY(co_await Refresh());
    }
    if (running_) co_return running_;
    Hello hello{settings_.limits};
    if (!first_start_) first_start_ = std::chrono::steady_clock::now();
    if (hello.limits.time_ms)
      *hello.limits.time_ms -= Milliseconds(std::chrono::steady_clock::now() - *first_start_);
    BOOST_OUTCOME_CO_TRY(Bubble bubble, co_await Start(hello));
    const auto proxy = Job::Start(co_await asio::this_coro::executor,
                                  ServeAsProxy(std::move(bubble.proxy_socket), gate_));
    const auto running =
        std::make_shared<Running>(std::move(bubble.connection), proxy, plan_->covers.mounts());
    if (!is_dropped_) running_ = running;
    co_return running;
  }

  Task<Result<Json>> Change(Running& running, std::string_view method, Envelope envelope) {
    const fs::path cwd = StringMember(Member(envelope.request, "launch"), "directory");
    ++changes_under_way_;
    const absl::Cleanup count = [this] { --changes_under_way_; };
    NoteWhetherChanging(true);
    const bool had_leftovers = std::exchange(running.has_leftovers, true);
    Result<Json> answer = co_await running.connection->Send(method, std::move(envelope));
    if (!answer && answer.error().code == ErrorCode::kNetwork)
      answer = Error{ErrorCode::kIo,
                     "The sandbox ended while this ran, and starts again with the next call: " +
                         answer.error().message};
    Result<Json> found = Json(had_leftovers);
    if (method != UseFiles::kMethod)
      found = co_await running.connection->Send(FindProcesses::kMethod, {Json::object()});
    const auto turn = co_await mutex_.Lock();
    running.has_leftovers = (found && found.value() == true) || changes_under_way_ > 1;
    (void)co_await RunBlocking([this] { return Sweep(); });
    NoteWhetherChanging(changes_under_way_ > 1 || (running_ && running_->has_leftovers));
    if (answer && (method == RunShell::kMethod || method == UseFiles::kMethod))
      AddNotes(answer.value(), cwd);
    co_return answer;
  }

  void AddNotes(Json& answer, const fs::path& cwd) {
    const auto refusal_of = [this](const fs::path& path, bool writes) {
      return plan_->covers.Refusal(path, writes);
    };
    std::vector<std::string> refused = gate_->TakeRefusals();
    const std::vector<std::string> of_files =
        ExplainComplaints(StringMember(answer, "output"), cwd, refusal_of);
    refused.insert(refused.end(), of_files.begin(), of_files.end());
    if (!of_files.empty() && settings_.may_be_left)
      refused.push_back(
          Concat("If the task needs more, ask the user by running the command again with ",
                 rules::kLeaveSandboxKey, "."));
    for (const auto& notes : {std::exchange(notes_, {}), refused}) {
      for (const std::string& note : notes) answer["notes"].push_back(ValidUtf8(note));
    }
  }

  SandboxSettings settings_;
  std::shared_ptr<Gate> gate_;
  std::optional<std::set<std::string>> credentials_;
  std::optional<std::chrono::steady_clock::time_point> first_start_;
  int changes_under_way_ = 0;
  std::atomic<bool> may_have_changed_ = false;
  bool is_dropped_ = false;
  Mutex mutex_;  // Over the next three, which blocking work uses.
  std::optional<Confinement> confinement_;
  std::optional<Confinement::Plan> plan_;
  std::vector<std::string> notes_;
  std::shared_ptr<Running> running_;
};

}  // namespace

std::shared_ptr<Environment> MakeSandbox(SandboxSettings settings) {
  return std::make_shared<Sandbox>(std::move(settings));
}

}  // namespace modrail::environments
