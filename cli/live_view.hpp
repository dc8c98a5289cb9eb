#pragma once

#include "cli/arguments.hpp"
#include "cli/timeline.hpp"
#include "modrail/runner.hpp"

namespace modrail::cli {

// Shows a run as it happens. Stdout gets the result, and stderr the progress: the model's text, a
// line for each tool call, and every warning. Where both lead to one place the text is shown once.
class LiveView {
 public:
  explicit LiveView(OutputFormat format);
  ~LiveView() { EndLine(); }

  // It must not outlive this view.
  Subscriber subscriber();
  void ShowResult(const RunResult& result);

 private:
  void OnRecord(const Record& record);
  void OnText(const TextDelta& delta);
  void EndLine();

  OutputFormat format_;
  bool outputs_are_one_;
  Timeline timeline_;
  bool mid_line_ = false;
  std::string streamed_;  // The text of the latest request.
};

}  // namespace modrail::cli
