#include "mods/workspace/background.hpp"

#include "modrail/base/text.hpp"

namespace modrail::mods::workspace {
namespace {

std::string IdOfCommand(const BackgroundCommand& started) { return started.output.filename(); }

std::string TitleOfCommand(const BackgroundCommand& started) {
  return Abbreviate(started.description.empty() ? started.command : started.description, 200);
}

TaskNews NewsOfCommand(const BackgroundCommand& started, const char* status,
                       const std::string& what) {
  return {.id = IdOfCommand(started),
          .tool_use_id = started.tool_use_id,
          .status = status,
          .summary = Concat("The command \"", TitleOfCommand(started), "\" ", what)};
}

Task<TaskNews> AwaitEndOfCommand(BackgroundCommand started) {
  const environments::AwaitShell request{started.session_id, IdOfCommand(started)};
  const Result<int> status = co_await started.where->Ask(request);
  if (!status)
    co_return NewsOfCommand(started, TaskNews::kKilled, "was lost: " + status.error().message);
  TaskNews news =
      status.value() != 0 && started.cut_runs->contains(started.run)
          ? NewsOfCommand(started, TaskNews::kKilled, "was killed with the run that started it")
          : NewsOfCommand(started, status.value() == 0 ? TaskNews::kCompleted : TaskNews::kFailed,
                          Concat("has ended with exit code ", status.value()));
  news.output_file = started.output.native();
  co_return news;
}

Task<Result<void>> KillCommand(BackgroundCommand started) {
  const environments::KillShell request{started.session_id, IdOfCommand(started)};
  BOOST_OUTCOME_CO_TRY(co_await started.where->Ask(request));
  co_return Ok();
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

}  // namespace

Task<ToolResult> FollowCommand(Host& host, BackgroundCommand started) {
  host.Follow(WorkOfCommand(started)).value();
  const Result<std::vector<std::string>> surfaces = co_await host.Request(SessionSurfaces());
  const bool is_attended = !host.session().agent && surfaces && !surfaces.value().empty();
  co_return ToolResult::Success(
      Concat("Running in the background as the task ", IdOfCommand(started),
             ". You will be told when it ends",
             is_attended ? "" : ", but nothing waits for it after your final answer",
             ". Read its output in ", started.output.native()),
      {{"stdout", ""},
       {"stderr", ""},
       {"interrupted", false},
       {"backgroundTaskId", IdOfCommand(started)},
       {"backgroundOutputPath", started.output.native()}});
}

}  // namespace modrail::mods::workspace
