#include "cli/live_view.hpp"

#include <absl/strings/str_format.h>
#include <unistd.h>

#include <set>

#include "cli/terminal.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"

namespace modrail::cli {
namespace {

bool IsProgress(const std::string& label) {
  static const std::set<std::string> labels{"tool",    "failed", "answer", "refused",
                                            "goes on", "note",   "error"};
  return labels.contains(label);
}

}  // namespace

LiveView::LiveView(OutputFormat format) : format_(format), outputs_are_one_(OutputsAreOne()) {}

Subscriber LiveView::subscriber() {
  return {std::bind_front(&LiveView::OnRecord, this), std::bind_front(&LiveView::OnText, this)};
}

void LiveView::CountCost(const Record& record) {
  if (record.As<RunStarted>() != nullptr) cost_ = 0;
  if (const auto* requested = record.As<ModelRequested>())
    models_[requested->key] = requested->model;
  const auto* replied = record.As<ModelReplied>();
  if (replied == nullptr || !cost_) return;
  const auto& usage = replied->reply.usage;
  const auto cost =
      prices_ && usage ? prices_->CostOf(models_[replied->key], *usage) : std::nullopt;
  cost_ = cost ? std::optional(*cost_ + *cost) : std::nullopt;
  models_.erase(replied->key);
}

void LiveView::OnRecord(const Record& record) {
  CountCost(record);
  if (format_ == OutputFormat::kStreamJson) PrintJson(RecordToJson(record));
  const auto* requested = record.As<ModelRequested>();
  if ((requested != nullptr && !requested->requested_by) || record.As<RunStarted>() != nullptr) {
    EndLine();
    streamed_.clear();
  }
  const auto* failed = record.As<ModelFailed>();
  if (failed != nullptr && !failed->error.retryable) return;  // The run's end will say it.
  for (const Moment& moment : timeline_.Describe(record)) {
    if (moment.label != "warning" && (format_ != OutputFormat::kText || !IsProgress(moment.label)))
      continue;
    EndLine();
    PrintDiagnostic(absl::StrFormat("  %-8s %s\n", moment.label, moment.text));
  }
}

void LiveView::OnText(const TextDelta& delta) {
  if (format_ == OutputFormat::kStreamJson) {
    PrintJson({{"type", delta.thinking ? "thinking.delta" : "text.delta"}, {"text", delta.text}});
  }
  if (format_ != OutputFormat::kText || delta.thinking || delta.text.empty()) return;
  streamed_ += delta.text;
  mid_line_ = !delta.text.ends_with('\n');
  PrintDiagnostic(Printable(delta.text));
}

void LiveView::EndLine() {
  if (std::exchange(mid_line_, false)) PrintDiagnostic("\n");
}

void LiveView::ShowResult(const RunResult& result) {
  EndLine();
  if (format_ != OutputFormat::kText) {
    Json json = ToJson(result);
    if (cost_ > 0) json["total_cost_usd"] = *cost_;
    if (format_ == OutputFormat::kStreamJson) json["type"] = "result";
    PrintJson(json);
  } else if (!result.result.empty() && !(outputs_are_one_ && streamed_ == result.result)) {
    PrintResult(isatty(STDOUT_FILENO) != 0 ? Printable(result.result) : result.result);
    if (!result.result.ends_with('\n')) PrintResult("\n");
  }
  if (result.error) {
    PrintDiagnostic(
        Concat("modrail: ", EnumName(result.status), ": ", Printable(result.error->message), "\n"));
  }
  if (format_ != OutputFormat::kText) return;
  const Usage& usage = result.usage;
  const std::int64_t input =
      usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens;
  std::string summary = Concat("session ", result.session_id, ", ", result.num_turns,
                               result.num_turns == 1 ? " turn" : " turns");
  if (input > 0) summary += Concat(", ", input, " tokens in, ", usage.output_tokens, " out");
  if (cost_ > 0) summary += absl::StrFormat(", $%.4f", *cost_);
  for (const auto& [mod, count] : result.mod_failures)
    summary += Concat(", failures of ", mod, ": ", count);
  PrintDiagnostic("[" + Printable(summary) + "]\n");
}

}  // namespace modrail::cli
