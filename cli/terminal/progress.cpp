#include "cli/terminal/progress.hpp"

#include <absl/strings/str_format.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

constexpr int kBarWidth = 40;

}  // namespace

ProgressBar::ProgressBar(std::int64_t total)
    : total_(std::max<std::int64_t>(total, 1)), is_shown_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (percent_ >= 0) PrintDiagnostic("\r" + std::string(kBarWidth + 8, ' ') + "\r");
}

void ProgressBar::Show(std::int64_t done) {
  const auto percent = static_cast<int>(100 * std::clamp<std::int64_t>(done, 0, total_) / total_);
  if (!is_shown_ || std::exchange(percent_, percent) == percent) return;
  PrintDiagnostic(absl::StrFormat("\r[%-*s] %3d%%", kBarWidth,
                                  std::string(kBarWidth * percent / 100, '#'), percent));
}

}  // namespace modrail::cli
