#include <fcntl.h>

#include <cstdlib>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/support/process.hpp"
#include "mods/workspace/tools.hpp"

namespace modrail::mods::workspace {
namespace {

constexpr double kDefaultTimeoutMs = 120'000;
constexpr double kTimeoutMaxMs = 600'000;
constexpr std::size_t kErrorBytesMax = 10'000;
constexpr std::size_t kBackgroundTasksMax = 64;
constexpr const char* kBackgroundKey = "background";  // The commands started in this opening.

// Runs its two arguments, and on the way out reports the directory on what was descriptor 3.
constexpr const char* kWrapper =
    R"(exec {__modrail_report}>&3 3>&-; __modrail_prelude=$1; __modrail_command=$2; shift 2; )"
    R"(trap '{ set +x; } 2>/dev/null; builtin pwd >&$__modrail_report' EXIT; )"
    R"(eval "$__modrail_prelude"; eval "$__modrail_command")";

// For these programs the status 1 is an answer: no match, a difference, false.
bool StatusOneIsAnAnswer(const std::string& command) {
  static const RE2 simple(R"re(\s*(?:[ef]?grep|rg|find|diff|test|\[|git\s+(?:diff|grep))\s)re"
                          R"re((?:[^;&|\n'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|>&\d)*\s*)re");
  static const RE2 after_pipe(
      R"re((?:[^;&\n'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|>&\d)*[^|]\|([^|].*))re");
  std::string last;
  return RE2::FullMatch(command + " ", simple) ||
         (RE2::FullMatch(command, after_pipe, &last) && RE2::FullMatch(last + " ", simple));
}

ToolResult ResultOf(const std::string& command, const ProcessResult& process,
                    std::int64_t timeout_ms) {
  Json structured{{"stdout", process.output}, {"stderr", ""}, {"interrupted", process.timed_out}};
  const bool answered = process.status == 1 && StatusOneIsAnAnswer(command);
  if (answered) structured["returnCodeInterpretation"] = "No match, a difference, or false";
  if (!process.timed_out && (process.status == 0 || answered)) {
    const std::string note = answered ? "(exit code 1, no output)" : "(no output)";
    return ToolResult::Success(process.output.empty() ? note : process.output,
                               std::move(structured));
  }
  BoundedText output(kErrorBytesMax);
  output.Append(process.output);
  ToolResult result = ToolResult::Failure(Concat(
      "Exit code ", process.status, "\n",
      process.timed_out ? Concat("Timed out after ", timeout_ms, " ms, and was killed.\n") : "",
      output.Text()));
  result.structured = std::move(structured);
  return result;
}

// A command left running. It ends, and its output goes, when the session closes.
struct BackgroundTask {
  std::filesystem::path output;
  std::unique_ptr<Process> process;

  ~BackgroundTask() {
    process.reset();
    std::error_code ignored;
    std::filesystem::remove(output, ignored);
  }
};

class Shell {
 public:
  explicit Shell(Options options) : options_(std::move(options)) {}

  Task<ToolResult> Run(Host& host, const ToolInvocation& call) {
    const std::string& text = StringMember(call.input, "command");
    std::error_code ignored;
    if (!std::filesystem::is_directory(host.cwd(), ignored)) {
      const std::string gone = host.cwd();
      (co_await host.ChangeDirectory(host.session().root)).value();
      co_return ToolResult::Failure(Concat("Not run: the current directory ", gone,
                                           " is gone. It is now ", host.cwd().string(), "."));
    }
    Command command = co_await CommandFor(host, text);
    command.environment["MODRAIL_IDEMPOTENCY_KEY"] = call.idempotency_key;
    if (call.input.value("run_in_background", false)) {
      Json commands = (co_await host.GetState(kBackgroundKey)).value().value;
      commands.push_back(Abbreviate(text, 200));
      (co_await host.SetState(kBackgroundKey, std::move(commands))).value();
      co_return StartInBackground(co_await asio::this_coro::executor, command);
    }
    const auto timeout_ms = static_cast<std::int64_t>(
        std::min(call.input.value("timeout", kDefaultTimeoutMs), kTimeoutMaxMs));
    const ProcessResult process =
        (co_await RunProcess(
             command,
             {std::chrono::milliseconds(timeout_ms), kOutputBytesMax, {}, /*interleave=*/true}))
            .value();
    const std::string directory = process.side.substr(0, process.side.rfind('\n'));
    if (directory.starts_with('/') &&
        !std::filesystem::equivalent(directory, host.cwd(), ignored)) {
      (void)co_await host.ChangeDirectory(directory);
    }
    co_return ResultOf(text, process, timeout_ms);
  }

 private:
  Task<Command> CommandFor(Host& host, const std::string& text) const {
    std::string prelude;
    if (options_.prelude_from) {
      const Json value =
          (co_await host.GetState("shell_prelude", options_.prelude_from)).value().value;
      if (value.is_string()) prelude = value;
    }
    // Without --norc, Debian's bash reads ~/.bashrc whenever it thinks that sshd started it.
    Command command{{"bash", "--norc", "-c", kWrapper, "bash", prelude, text}, host.cwd()};
    if (options_.env.is_object()) command.environment = options_.env;
    command.environment["CLAUDECODE"] = "1";
    command.environment["CLAUDE_CODE_SESSION_ID"] = host.session().id;
    co_return command;
  }

  ToolResult StartInBackground(const asio::any_io_executor& executor, const Command& command) {
    if (tasks_.size() >= kBackgroundTasksMax) {
      return ToolResult::Failure(
          Concat("A session may start ", kBackgroundTasksMax, " background commands."));
    }
    std::string path = std::filesystem::temp_directory_path() / "modrail-bash-XXXXXX";
    const Descriptor file(mkostemp(path.data(), O_CLOEXEC));
    if (file.get() < 0)
      return ToolResult::Failure(SystemError("cannot create " + path, errno).message);
    auto task = std::make_unique<BackgroundTask>();
    task->output = path;
    task->process = Process::Spawn(executor, command, {-1, file.get(), file.get(), -1}).value();
    const std::string id = task->output.filename();
    tasks_.push_back(std::move(task));
    return ToolResult::Success(
        Concat("Running in the background until the session closes or the run is suspended. Read "
               "its output in ",
               path),
        {{"stdout", ""}, {"stderr", ""}, {"interrupted", false}, {"backgroundTaskId", id}});
  }

  Options options_;
  std::vector<std::unique_ptr<BackgroundTask>> tasks_;
};

}  // namespace

Task<Briefing> TellOfEndedCommands(Host& host, const SessionStart& event, Next<SessionStart> next) {
  Briefing briefing = co_await next(event);
  const Json commands = (co_await host.GetState(kBackgroundKey)).value().value;
  if (commands.empty()) co_return briefing;
  (co_await host.SetState(kBackgroundKey, nullptr)).value();
  briefing.context.push_back(
      "The session was closed meanwhile. These background commands were killed if they had not "
      "finished, and their output is gone: " +
      DumpJson(commands));
  co_return briefing;
}

Tool BashTool(Options options) {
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
          .run = std::bind_front(&Shell::Run, std::make_shared<Shell>(std::move(options)))};
}

}  // namespace modrail::mods::workspace
