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
  // Ends the line of text in progress, so that something else can be printed.
  void EndLine();
  // A result then has its cost, if each model of its run has a price.
  void SetPrices(mods::Configuration configuration) { prices_ = std::move(configuration); }

 private:
  void OnRecord(const Record& record);
  void CountCost(const Record& record);
  void OnText(const TextDelta& delta);

  OutputFormat format_;
  bool outputs_are_one_;
  Timeline timeline_;
  std::optional<mods::Configuration> prices_;
  std::map<std::string, std::string> models_;  // Of the requests in progress, by key.
  std::optional<double> cost_;
  bool mid_line_ = false;
  std::string streamed_;  // The text of the latest request.
};

}  // namespace modrail::cli
