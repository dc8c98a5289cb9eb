#include "environments/commands/commands.hpp"

#include <absl/strings/numbers.h>
#include <sched.h>

#include <cmath>

#include "environments/files/file_call.hpp"
#include "environments/files/host_files.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

constexpr std::size_t kPeekBytesMax = 4096;

// Runs its two arguments, and on the way out reports the directory on what was descriptor 3.
constexpr const char* kWrapper =
    R"(exec {__modrail_report}>&3 3>&-; __modrail_prelude=$1; __modrail_command=$2; shift 2; )"
    R"(trap '{ set +x; } 2>/dev/null; builtin pwd >&$__modrail_report' EXIT; )"
    R"(eval "$__modrail_prelude"; eval "$__modrail_command")";

// The same for an image that has no bash.
constexpr const char* kPlainWrapper =
    R"(exec 9>&3 3>&-; __modrail_prelude=$1; __modrail_command=$2; shift 2; )"
    R"(trap '{ set +x; } 2>/dev/null; pwd >&9' EXIT; )"
    R"(eval "$__modrail_prelude"; eval "$__modrail_command")";

// A mod or the settings may choose it, by Claude Code's variable.
std::size_t OutputBytesOf(const Launch& launch) {
  constexpr std::size_t kLeast = 100;
  constexpr std::size_t kMost = 150'000;
  const auto given = launch.variables.find("BASH_MAX_OUTPUT_LENGTH");
  std::size_t bytes = 0;
  if (given == launch.variables.end() || !absl::SimpleAtoi(given->second, &bytes) || bytes == 0)
    return kOutputBytesMax;
  return std::clamp(bytes, kLeast, kMost);
}

// The first number in the first of `files` that has one.
std::optional<double> GroupSetting(std::initializer_list<const char*> files) {
  for (const char* file : files) {
    const auto text = ReadFile(std::filesystem::path("/sys/fs/cgroup") / file, 4096 * 16, {});
    if (double number = 0;
        text && absl::SimpleAtod(text.value().substr(0, text.value().find(' ')), &number) &&
        number > 0)
      return number;
  }
  return std::nullopt;
}

// Children inherit it from this thread.
void KeepToProcessors(double count) {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) return;
  for (int each = CPU_SETSIZE - 1; each >= 0 && CPU_COUNT(&set) > std::ceil(count); --each)
    CPU_CLR(each, &set);
  sched_setaffinity(0, sizeof set, &set);
}

}  // namespace

std::filesystem::path BackgroundFolder(const std::filesystem::path& scratch,
                                       const std::string& session) {
  return scratch / "background" / session;
}

void Commands::Limit(const Limits& limits, const asio::any_io_executor& executor) {
  constexpr double kUsualPeriod = 100'000;
  if (limits.memory_bytes &&
      GroupSetting({"memory.max", "memory/memory.limit_in_bytes"}).value_or(INFINITY) >
          static_cast<double>(*limits.memory_bytes))
    data_bytes_max_ = *limits.memory_bytes;
  if (limits.cpus && GroupSetting({"cpu.max", "cpu/cpu.cfs_quota_us"}).value_or(INFINITY) >
                         std::ceil(*limits.cpus * kUsualPeriod))
    KeepToProcessors(*limits.cpus);
  if (!limits.time_ms) return;
  const std::chrono::milliseconds time(*limits.time_ms);
  deadline_ = std::chrono::steady_clock::now() + time;
  alarm_ = Clock::System()->After(executor, time, [this] {
    for (auto& [id, session] : sessions_) {
      for (const auto& [run, leftovers] : session.of_run) leftovers->Kill();
    }
  });
}

Result<Command> Commands::CommandOf(const Launch& launch) const {
  if (deadline_ && std::chrono::steady_clock::now() >= *deadline_)
    return Error{
        ErrorCode::kTimeout,
        "Not run: the environment's time limit is spent. Its files can still be read and changed."};
  return Command{launch.arguments, launch.directory,
                 launch.variables, {launch.withheld.begin(), launch.withheld.end()},
                 launch.inherits,  data_bytes_max_};
}

std::shared_ptr<Leftovers> Commands::LeftoversOf(const Launch& launch) {
  std::shared_ptr<Leftovers>& leftovers = sessions_[launch.session].of_run[launch.run];
  if (!leftovers) leftovers = std::make_shared<Leftovers>();
  return leftovers;
}

ProcessOptions Commands::OptionsOf(const Launch& launch, std::int64_t timeout_ms,
                                   std::size_t output_bytes_max) {
  std::chrono::milliseconds timeout(timeout_ms);
  if (deadline_)
    timeout = std::min(timeout, std::chrono::ceil<std::chrono::milliseconds>(
                                    *deadline_ - std::chrono::steady_clock::now()));
  return {.timeout = timeout,
          .output_bytes_max = output_bytes_max,
          .leftovers = LeftoversOf(launch),
          .secrets = launch.secrets};
}

Task<Result<ShellResult>> Commands::Run(RunShell request) {
  if (std::error_code ignored; !std::filesystem::is_directory(request.launch.directory, ignored))
    co_return ShellResult{.is_directory_gone = true};
  // A command that does not need it must still run on a full disk.
  if (!request.scratch.empty()) (void)MakePrivateFolder(request.scratch);
  *sessions_[request.launch.session].secrets = request.launch.secrets;
  // Without --norc, Debian's bash reads ~/.bashrc whenever it thinks that sshd started it.
  Result<ShellResult> result = co_await RunIn({"bash", "--norc", "-c", kWrapper, "bash"}, request);
  if (result || result.error().code != ErrorCode::kNotFound) co_return result;
  co_return co_await RunIn({"/bin/sh", "-c", kPlainWrapper, "sh"}, request);
}

Task<Result<ShellResult>> Commands::RunIn(std::vector<std::string> shell, const RunShell& request) {
  BOOST_OUTCOME_CO_TRY(Command command, CommandOf(request.launch));
  command.arguments = std::move(shell);
  command.arguments.insert(command.arguments.end(), {request.prelude, request.command});
  if (!request.timeout_ms)
    co_return StartInBackground(co_await asio::this_coro::executor, command, request);
  ProcessOptions options =
      OptionsOf(request.launch, *request.timeout_ms, OutputBytesOf(request.launch));
  options.interleave = true;
  const auto so_far = std::make_shared<BoundedText>(kPeekBytesMax);
  const auto longer = std::make_shared<BoundedText>(kValueBytesMax);
  options.copies = {so_far, longer};
  sessions_[request.launch.session].output_so_far = so_far;
  BOOST_OUTCOME_CO_TRY(ProcessResult ended, co_await RunProcess(std::move(command), options));
  ShellResult result{false, ended.status, ended.timed_out, std::move(ended.output)};
  if (ended.output_is_cut) result.longer_output = longer->Text(request.launch.secrets);
  if (ended.timed_out && options.timeout.count() < *request.timeout_ms) {
    result.timed_out = false;
    result.notes = {"It was killed, since the environment's time limit is spent."};
  }
  const std::string directory = ended.side.substr(0, ended.side.rfind('\n'));
  if (std::error_code ignored;
      directory.starts_with('/') &&
      !std::filesystem::equivalent(directory, request.launch.directory, ignored))
    result.directory = directory;
  co_return result;
}

Result<ShellResult> Commands::StartInBackground(const asio::any_io_executor& executor,
                                                const Command& command, const RunShell& request) {
  OfSession& session = sessions_[request.launch.session];
  if (!session.background) {
    session.background.emplace(
        request.scratch.empty()
            ? std::nullopt
            : std::optional(BackgroundFolder(request.scratch, request.launch.session)));
  }
  BOOST_OUTCOME_TRY(const auto file, session.background->Start(executor, command, session.secrets,
                                                               *LeftoversOf(request.launch),
                                                               request.is_watched == true));
  return ShellResult{.output_file = file};
}

Task<Result<ProcessResult>> Commands::Run(RunProgram request) {
  BOOST_OUTCOME_CO_TRY(Command command, CommandOf(request.launch));
  ProcessOptions options = OptionsOf(request.launch, request.timeout_ms, request.output_bytes_max);
  options.input = std::move(request.input);
  options.side_bytes_max = options.output_bytes_max;
  co_return co_await RunProcess(std::move(command), std::move(options));
}

Result<void> Commands::Start(const asio::any_io_executor& executor, const StartPiped& request) {
  if (piped_.contains(request.id)) return Ok();
  BOOST_OUTCOME_TRY(const Command command, CommandOf(request.launch));
  BOOST_OUTCOME_TRY(auto program, PipedProgram::Start(executor, command));
  piped_[request.id] = std::move(program);
  sessions_[request.launch.session].piped.insert(request.id);
  return Ok();
}

Result<std::shared_ptr<PipedProgram>> Commands::Piped(const std::string& id) const {
  if (piped_.contains(id)) return piped_.at(id);
  return Error{ErrorCode::kNotFound, "its environment was started again"};
}

std::string Commands::Peek(const PeekAtShell& request) const {
  const auto session = sessions_.find(request.session);
  const auto output = session == sessions_.end() ? nullptr : session->second.output_so_far.lock();
  return output ? ValidUtf8(output->Text(request.secrets)) : "";
}

Task<Result<int>> Commands::Await(AwaitShell request) const {
  const auto session = sessions_.find(request.session);
  if (session == sessions_.end() || !session->second.background)
    co_return Error{ErrorCode::kNotFound, "its environment was started again"};
  co_return co_await session->second.background->AwaitEnd(request.id);
}

Task<Result<ShellLines>> Commands::Read(ReadShell request) const {
  const auto session = sessions_.find(request.session);
  if (session == sessions_.end() || !session->second.background)
    co_return Error{ErrorCode::kNotFound, "its environment was started again"};
  co_return co_await session->second.background->ReadLines(request);
}

void Commands::Kill(const KillShell& request) const {
  const auto session = sessions_.find(request.session);
  if (session != sessions_.end() && session->second.background)
    session->second.background->Kill(request.id);
}

void Commands::Kill(const KillPiped& request) {
  if (const auto program = piped_.extract(request.id)) program.mapped()->Kill();
}

void Commands::End(const EndProcesses& which) {
  Leftovers all;  // One look through the machine's processes does for them all.
  for (auto& [id, session] : sessions_) {
    if (which.session.value_or(id) != id) continue;
    for (const auto& [run, leftovers] : session.of_run) {
      if (which.run.value_or(run) == run) all.Take(*leftovers);
    }
    for (const std::string& each : which.run ? std::set<std::string>() : session.piped)
      Kill(KillPiped{each});
  }
  all.Kill();
  if (!which.run)
    std::erase_if(sessions_, [&](const auto& each) {
      return which.session.value_or(each.first) == each.first;
    });
}

}  // namespace modrail::environments
