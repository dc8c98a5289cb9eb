#include "mods/workspace/background.hpp"

#include <absl/strings/ascii.h>

#include "modrail/base/text.hpp"

namespace modrail::mods::workspace {
namespace {

// Each may cost a request to the model.
constexpr int kWatchEventsMax = 100;

std::string IdOfCommand(const BackgroundCommand& started) { return started.output.filename(); }

std::string TitleOfCommand(const BackgroundCommand& started) {
  return Abbreviate(started.description.empty() ? started.command : started.description, 200);
}

TaskNews NewsOfCommand(const BackgroundCommand& started, const char* status,
                       const std::string& what) {
  return {.id = IdOfCommand(started),
          .tool_use_id = started.watch ? started.watch->tool_use_id : started.tool_use_id,
          .status = status,
          .summary = Concat("The command \"", TitleOfCommand(started), "\" ", what)};
}

TaskNews NewsOfExit(const BackgroundCommand& started, int status) {
  TaskNews news =
      status != 0 && started.cut_runs->contains(started.run)
          ? NewsOfCommand(started, TaskNews::kKilled, "was killed with the run that started it")
          : NewsOfCommand(started, status == 0 ? TaskNews::kCompleted : TaskNews::kFailed,
                          Concat("has ended with exit code ", status));
  news.output_file = started.output.native();
  return news;
}

TaskNews NewsOfLoss(const BackgroundCommand& started, const Error& error) {
  return NewsOfCommand(started, TaskNews::kKilled, "was lost: " + error.message);
}

Task<TaskNews> AwaitEndOfCommand(BackgroundCommand started) {
  const environments::AwaitShell request{started.session_id, IdOfCommand(started)};
  const Result<int> status = co_await started.where->Ask(request);
  co_return status ? NewsOfExit(started, status.value()) : NewsOfLoss(started, status.error());
}

Task<Result<void>> KillCommand(BackgroundCommand started) {
  const environments::KillShell request{started.session_id, IdOfCommand(started)};
  BOOST_OUTCOME_CO_TRY(co_await started.where->Ask(request));
  co_return Ok();
}

// How far a watched command has been read.
struct Reading {
  std::chrono::steady_clock::time_point deadline;
  std::int64_t offset = 0;
  int events = 0;

  std::int64_t LeftMs() const {
    return std::max<std::int64_t>(Milliseconds(deadline - std::chrono::steady_clock::now()), 0);
  }
};

// What a watched command has come to, if it has not ended by itself.
Task<TaskNews> NewsOfWatch(BackgroundCommand started, Reading reading) {
  if (reading.LeftMs() > 0 && reading.events < kWatchEventsMax)
    co_return NewsOfCommand(started, TaskNews::kRunning, "has printed lines");
  (void)co_await KillCommand(started);
  TaskNews news = NewsOfCommand(
      started, TaskNews::kFailed,
      reading.events < kWatchEventsMax
          ? "was killed, since its time is up"
          : Concat("was killed after ", kWatchEventsMax, " events; have it print less"));
  news.output_file = started.output.native();
  co_return news;
}

Task<TaskNews> AwaitLinesOfCommand(BackgroundCommand started, std::shared_ptr<Reading> reading) {
  while (true) {
    const environments::ReadShell request{started.session_id, IdOfCommand(started), reading->offset,
                                          reading->LeftMs()};
    const Result<environments::ShellLines> read = co_await started.where->Ask(request);
    if (!read) co_return NewsOfLoss(started, read.error());
    const environments::ShellLines& lines = read.value();
    reading->offset = lines.offset;
    std::string event(absl::StripTrailingAsciiWhitespace(lines.text));
    if (lines.skipped > 0) event = Concat("[", lines.skipped, " bytes are left out]\n", event);
    if (!event.empty()) ++reading->events;
    TaskNews news;
    if (lines.status) {
      news = NewsOfExit(started, *lines.status);
    } else {
      news = co_await NewsOfWatch(started, *reading);
    }
    if (!event.empty()) news.event = std::move(event);
    if (news.event || news.status != TaskNews::kRunning) co_return news;
  }
}

BackgroundWork WorkOfCommand(const BackgroundCommand& started) {
  return {.task = {.id = IdOfCommand(started),
                   .type = "shell",
                   .status = "running",
                   .description = TitleOfCommand(started),
                   .command = started.command},
          .await_end = [started] { return AwaitEndOfCommand(started); },
          .stop = [started] { return KillCommand(started); },
          .news_if_lost =
              NewsOfCommand(started, TaskNews::kKilled,
                            Concat(started.may_outlive ? "may have been" : "was",
                                   " killed when the session closed, and its output is gone"))};
}

BackgroundWork WorkOfWatch(const BackgroundCommand& started) {
  const auto reading = std::make_shared<Reading>(Reading{
      std::chrono::steady_clock::now() + std::chrono::milliseconds(started.watch->timeout_ms)});
  BackgroundWork work = WorkOfCommand(started);
  work.task.type = "monitor";
  work.await_end = [started, reading] { return AwaitLinesOfCommand(started, reading); };
  work.is_awaited = true;
  return work;
}

}  // namespace

Task<ToolResult> FollowCommand(Host& host, BackgroundCommand started) {
  host.Follow(started.watch ? WorkOfWatch(started) : WorkOfCommand(started)).value();
  const Result<std::vector<std::string>> surfaces = co_await host.Request(SessionSurfaces());
  const bool is_attended = !host.session().agent && surfaces && !surfaces.value().empty();
  co_return ToolResult::Success(
      Concat(
          "Running in the background as the task ", IdOfCommand(started),
          ". You will be told when it ends",
          is_attended || started.watch ? "" : ", but nothing waits for it after your final answer",
          ". Read its output in ", started.output.native()),
      {{"stdout", ""},
       {"stderr", ""},
       {"interrupted", false},
       {"backgroundTaskId", IdOfCommand(started)},
       {"backgroundOutputPath", started.output.native()}});
}

}  // namespace modrail::mods::workspace
