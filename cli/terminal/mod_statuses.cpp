#include "cli/terminal/mod_statuses.hpp"

#include <utility>

#include "cli/terminal/cells.hpp"
#include "cli/terminal/style.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kStatusBytesMax = 200;

}  // namespace

void ModStatuses::Note(const Record& record) {
  const auto* notice = record.As<NoticeLogged>();
  if (notice == nullptr || notice->severity != Severity::kDebug ||
      !notice->text.starts_with(NoticeLogged::kStatusMark))
    return;
  by_mod_[notice->mod] =
      OneLine(notice->text.substr(NoticeLogged::kStatusMark.size()), kStatusBytesMax);
  if (screen_) screen_->SetStatus(Lines());
}

std::vector<std::string> ModStatuses::Lines() const {
  const int columns = Screen::Columns() - 1;
  std::vector<std::string> lines;
  for (const auto& [mod, text] : by_mod_) {
    if (!text.empty())
      lines.push_back(Styled(Style::kDim, FirstRow(Concat("  ", mod, ": ", text), columns)));
  }
  return lines;
}

std::shared_ptr<void> ModStatuses::ShowAlone(std::shared_ptr<Screen> screen) {
  screen_ = std::move(screen);
  screen_->SetStatus(Lines());
  const auto hide = [](ModStatuses* self) { std::exchange(self->screen_, nullptr)->SetStatus({}); };
  return std::shared_ptr<ModStatuses>(this, hide);
}

}  // namespace modrail::cli
