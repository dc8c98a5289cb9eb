#include "cli/terminal/status_line.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <array>

#include <re2/re2.h>

#include "cli/terminal/cells.hpp"
#include "cli/terminal/style.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

constexpr std::chrono::milliseconds kSpinnerStep{100};
constexpr std::size_t kStepsBetweenPeeks = 3;
constexpr std::size_t kTailLinesMax = 5;
constexpr std::int64_t kBytesInToken = 4;
constexpr std::array kSpinner{"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"};

std::string RoughCount(std::int64_t count) {
  const auto number = static_cast<double>(count);
  if (count >= 1'000'000) return absl::StrFormat("%.1fM", number / 1e6);
  return count >= 1000 ? absl::StrFormat("%.1fk", number / 1e3) : Concat(count);
}

// As a terminal would have left them, with the last state of a progress bar and without colours.
std::vector<std::string> TailOf(std::string output) {
  static const RE2 code("\x1b\\[[0-?]*[ -/]*(?:[@-~]|$)");
  RE2::GlobalReplace(&output, code, "");
  std::vector<std::string> lines;
  for (const auto whole : absl::StrSplit(output, '\n', absl::SkipWhitespace())) {
    const std::string line(absl::StripTrailingAsciiWhitespace(whole));
    lines.push_back(
        absl::StrReplaceAll(Printable(line.substr(line.rfind('\r') + 1)), {{"\t", "  "}}));
  }
  if (lines.size() > kTailLinesMax) lines.erase(lines.begin(), lines.end() - kTailLinesMax);
  return lines;
}

}  // namespace

std::shared_ptr<StatusLine> StatusLine::Start(const asio::any_io_executor& executor,
                                              std::string hint,
                                              std::shared_ptr<mods::RunningCommands> commands,
                                              const ModStatuses& statuses) {
  auto status =
      std::make_shared<StatusLine>(executor, std::move(hint), std::move(commands), statuses);
  status->Tick();
  return status;
}

StatusLine::StatusLine(const asio::any_io_executor& executor, std::string hint,
                       std::shared_ptr<mods::RunningCommands> commands, const ModStatuses& statuses)
    : executor_(executor),
      screen_(Screen::Take(executor)),
      hint_(std::move(hint)),
      commands_(std::move(commands)),
      statuses_(statuses) {}

StatusLine::~StatusLine() {
  if (peeking_) peeking_->Cancel();
  screen_->SetStatus({});
}

void StatusLine::Note(const Record& record) {
  if (const auto* replied = record.As<ModelReplied>()) {
    usage_ +=
        replied->reply.usage.value_or(Usage{.output_tokens = streamed_bytes_ / kBytesInToken});
    streamed_bytes_ = 0;
  } else if (const auto* requested = record.As<ModelRequested>()) {
    activity_ = requested->summarises ? "Compacting" : "Thinking";
  } else if (const auto* started = record.As<ToolStarted>()) {
    activity_ = "Running " + OneLine(started->tool, 40);
  } else if (record.As<ToolFinished>() != nullptr) {
    activity_ = "Working";
    tail_.clear();
  }
}

void StatusLine::Note(const TextDelta& delta) {
  streamed_bytes_ += std::ssize(delta.text);
  activity_ = delta.thinking ? "Thinking" : "Writing";
}

Task<> StatusLine::Peek(std::weak_ptr<StatusLine> weak, mods::RunningCommands::Peek peek) {
  std::string output = co_await peek();
  if (const auto self = weak.lock()) self->tail_ = TailOf(std::move(output));
}

std::string StatusLine::Summary() const {
  const std::int64_t seconds = Milliseconds(Clock::System()->Elapsed() - start_) / 1000;
  const std::int64_t read = usage_.total() - usage_.output_tokens;
  const std::int64_t written = usage_.output_tokens + streamed_bytes_ / kBytesInToken;
  const std::string tokens =
      read > 0 ? Concat(RoughCount(read), " tokens in, ", RoughCount(written), " out")
               : Concat(RoughCount(written), " tokens out");
  return Concat(activity_, " · ", seconds >= 60 ? Concat(seconds / 60, " min ") : "", seconds % 60,
                " s · ", tokens, " · ", hint_);
}

void StatusLine::Tick() {
  if (!commands_ || commands_->peeks.empty()) {
    tail_.clear();
  } else if (ticks_ % kStepsBetweenPeeks == 0 && (!peeking_ || peeking_->done())) {
    peeking_ = Job::Start(executor_, Peek(weak_from_this(), commands_->peeks.back()));
  }
  const int columns = Screen::Columns() - 1;
  std::vector<std::string> lines;
  lines.reserve(tail_.size() + 1);
  for (const std::string& line : tail_)
    lines.push_back(Styled(Style::kDim, FirstRow("  │ " + line, columns)));
  lines.push_back(Concat(Styled(Style::kCyan, kSpinner.at(ticks_++ % kSpinner.size())), " ",
                         Styled(Style::kDim, FirstRow(Summary(), columns - 2))));
  std::ranges::move(statuses_.Lines(), std::back_inserter(lines));
  screen_->SetStatus(std::move(lines));
  alarm_ = Clock::System()->After(executor_, kSpinnerStep, [this] { Tick(); });
}

}  // namespace modrail::cli
