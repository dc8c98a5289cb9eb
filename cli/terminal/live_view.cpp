#include "cli/terminal/live_view.hpp"

#include <absl/strings/str_format.h>
#include <unistd.h>

#include <set>

#include "cli/terminal/approver.hpp"
#include "cli/terminal/style.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "views/listings.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kShortAgentIdBytes = 8;

bool IsProgress(const std::string& label) {
  static const std::set<std::string> labels{"tool",    "failed",  "answer", "refused",
                                            "goes on", "note",    "error",  "agent",
                                            "steered", "compact", "todo"};
  return labels.contains(label);
}

Style StyleOfLabel(const std::string& label) {
  if (label == "failed" || label == "refused" || label == "error") return Style::kRed;
  return label == "warning" ? Style::kYellow : Style::kCyan;
}

std::string HowToGoOn(const RunResult& result, const std::vector<PendingApproval>& pending) {
  std::string text;
  for (const PendingApproval& each : pending) text += ApprovalInWords(each);
  const ErrorCode code = result.error->code;
  const char* flag = code == ErrorCode::kMaxTurns  ? " --max-turns N"
                     : code == ErrorCode::kMaxCost ? " --max-budget-usd AMOUNT"
                     : code == ErrorCode::kMaxTime ? " --max-time SECONDS"
                                                   : "";
  if (code == ErrorCode::kMaxCost && !result.cost_usd) flag = " --no-limits";
  return Concat(text, pending.empty() ? "Go" : "Then go", " on with: modrail resume ",
                result.session_id, flag, "\n");
}

}  // namespace

LiveView::LiveView(OutputFormat format) : format_(format), outputs_are_one_(OutputsAreOne()) {}

Subscriber LiveView::subscriber() {
  return {std::bind_front(&LiveView::OnRecord, this), std::bind_front(&LiveView::OnText, this),
          std::bind_front(&LiveView::OnAgentRecord, this)};
}

void LiveView::OnAgentRecord(const std::string& agent_id, const Record& record) {
  if (format_ == OutputFormat::kStreamJson) {
    Json json = RecordToJson(record);
    json["agent_id"] = agent_id;
    PrintJson(json);
  }
  ShowProgress(agent_timelines_[agent_id], record,
               "[" + agent_id.substr(0, kShortAgentIdBytes) + "] ");
  if (record.As<SessionClosed>() != nullptr) agent_timelines_.erase(agent_id);
}

void LiveView::OnRecord(const Record& record) {
  if (format_ == OutputFormat::kStreamJson) PrintJson(RecordToJson(record));
  const auto* requested = record.As<ModelRequested>();
  if ((requested != nullptr && !requested->requested_by) || record.As<RunStarted>() != nullptr) {
    EndLine();
    streamed_.clear();
  }
  if (record.As<SessionOpened>() != nullptr) statuses_.Forget();
  ShowProgress(timeline_, record, "");
}

void LiveView::ShowProgress(Timeline& timeline, const Record& record, const std::string& prefix) {
  statuses_.Note(record);
  if (const auto status_line = status_line_.lock()) status_line->Note(record);
  const auto* failed = record.As<ModelFailed>();
  if (failed != nullptr && !failed->error.retryable) return;  // The run's end will say it.
  for (const Moment& moment : timeline.Describe(record)) {
    if (moment.label != "warning" && (format_ != OutputFormat::kText || !IsProgress(moment.label)))
      continue;
    ShowLine(moment.label, prefix + moment.text);
  }
}

void LiveView::ShowLine(const std::string& label, const std::string& text) {
  EndLine();
  PrintDiagnostic(
      Concat("  ", Styled(StyleOfLabel(label), absl::StrFormat("%-8s", label)), " ", text, "\n"));
}

std::shared_ptr<void> LiveView::ShowStatus(const asio::any_io_executor& executor,
                                           std::string hint) {
  if (format_ != OutputFormat::kText || !CanRedraw()) return nullptr;
  auto status_line = StatusLine::Start(executor, std::move(hint), commands_, statuses_);
  status_line_ = status_line;
  return status_line;
}

std::shared_ptr<void> LiveView::ShowStatusesOfMods(const asio::any_io_executor& executor) {
  if (format_ != OutputFormat::kText || !CanRedraw()) return nullptr;
  return statuses_.ShowAlone(Screen::Take(executor));
}

void LiveView::OnText(const TextDelta& delta) {
  if (const auto status_line = status_line_.lock()) status_line->Note(delta);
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

void LiveView::ShowResult(const RunResult& result, const std::vector<PendingApproval>& pending,
                          bool is_in_loop) {
  EndLine();
  if (format_ != OutputFormat::kText) {
    Json json = ToJson(result);
    for (const PendingApproval& each : pending) json["approvals"].push_back(ApprovalToJson(each));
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
  if (result.status == RunStatus::kSuspended && !is_in_loop)
    PrintDiagnostic(HowToGoOn(result, pending));
  const Usage& usage = result.usage;
  const std::int64_t input =
      usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens;
  std::string summary = Concat(is_in_loop ? "" : Concat("session ", result.session_id, ", "),
                               result.num_turns, result.num_turns == 1 ? " turn" : " turns");
  if (input > 0) summary += Concat(", ", input, " tokens in, ", usage.output_tokens, " out");
  if (result.cost_usd > 0) summary += absl::StrFormat(", $%.4f", *result.cost_usd);
  for (const auto& [mod, count] : result.mod_failures)
    summary += Concat(", failures of ", mod, ": ", count);
  PrintDiagnostic(Styled(Style::kDim, "[" + Printable(summary) + "]") + "\n");
}

}  // namespace modrail::cli
