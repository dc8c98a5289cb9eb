#pragma once

#include "cli/arguments.hpp"
#include "cli/terminal/status_line.hpp"
#include "modrail/runner.hpp"
#include "views/timeline.hpp"

namespace modrail::cli {

// Shows a run as it happens. Stdout gets the result, and stderr the progress: the model's text, a
// line for each tool call, and every warning. Where both lead to one place the text is shown once.
class LiveView {
 public:
  explicit LiveView(OutputFormat format);
  ~LiveView() { EndLine(); }

  // It must not outlive this view.
  Subscriber subscriber();
  // `pending` are the calls that it is suspended for. The prompt loop itself names the session, and
  // says how to go on.
  void ShowResult(const RunResult& result, const std::vector<PendingApproval>& pending = {},
                  bool is_in_loop = false);
  // A line of progress. `text` is one printable line.
  void ShowLine(const std::string& label, const std::string& text);
  // Tells it whose commands a status line is to show.
  void Follow(const SessionInfo& session) { commands_ = mods::RunningCommands::Of(session); }
  // A status line for as long as the result is kept, if the format is text and stderr can redraw.
  [[nodiscard]] std::shared_ptr<void> ShowStatus(const asio::any_io_executor& executor,
                                                 std::string hint);
  // The same for the statuses of the mods alone, between runs.
  [[nodiscard]] std::shared_ptr<void> ShowStatusesOfMods(const asio::any_io_executor& executor);
  // Ends the line of text in progress, so that something else can be printed.
  void EndLine();

 private:
  void OnRecord(const Record& record);
  void OnAgentRecord(const std::string& agent_id, const Record& record);
  void ShowProgress(Timeline& timeline, const Record& record, const std::string& prefix);
  void OnText(const TextDelta& delta);

  OutputFormat format_;
  bool outputs_are_one_;
  std::shared_ptr<mods::RunningCommands> commands_;
  ModStatuses statuses_;
  std::weak_ptr<StatusLine> status_line_;
  Timeline timeline_;
  std::map<std::string, Timeline> agent_timelines_;
  bool mid_line_ = false;
  std::string streamed_;  // The text of the latest request.
};

}  // namespace modrail::cli
