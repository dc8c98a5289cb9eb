#include "cli/terminal/screen.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "cli/terminal/cells.hpp"
#include "cli/terminal/raw_mode.hpp"
#include "cli/terminal/style.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

// An open line that has grown past this is left as it stands, but for its last row.
constexpr int kOpenRowsMax = 6;

struct Cell {
  int row = 0;
  int column = 0;
};

Cell WindowSize() {
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return {size.ws_row > 0 ? size.ws_row : 24, size.ws_col > 1 ? size.ws_col : 80};
}

bool IsInBackground() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

int RowsOf(std::string_view text) {
  return static_cast<int>(Wrap(text, Screen::Columns()).row_starts.size());
}

// Where the next character would stand.
Cell CellAfter(std::string_view text) {
  const Wrapping wrapping = Wrap(text, Screen::Columns());
  const auto rows = static_cast<int>(wrapping.row_starts.size());
  return wrapping.end_column >= Screen::Columns() ? Cell{rows, 0}
                                                  : Cell{rows - 1, wrapping.end_column};
}

std::string CursorMove(int count, const char* direction) {
  return count > 0 ? Concat("\x1b[", count, direction) : "";
}

std::string_view LastRows(std::string_view text, int rows) {
  const std::vector<std::size_t> starts = Wrap(text, Screen::Columns()).row_starts;
  return text.substr(starts[std::max<std::ptrdiff_t>(std::ssize(starts) - std::max(rows, 1), 0)]);
}

// Without the line break that ends the last of them.
std::string_view FirstRows(std::string_view text, int rows) {
  const std::vector<std::size_t> starts = Wrap(text, Screen::Columns()).row_starts;
  if (std::ssize(starts) <= rows) return text;
  return text.substr(0, starts[rows] - (text[starts[rows] - 1] == '\n' ? 1 : 0));
}

// A person must see what they type even if stderr goes to a file.
void WriteEcho(std::string_view text) {
  if (isatty(STDERR_FILENO) != 0) return WriteDirectly(stderr, text);
  (void)!write(STDIN_FILENO, text.data(), text.size());
}

}  // namespace

std::shared_ptr<Screen> Screen::Take(const asio::any_io_executor& executor) {
  static std::weak_ptr<Screen> shared;
  if (auto screen = shared.lock()) return screen;
  auto screen = std::make_shared<Screen>(executor);
  screen->WatchSignals();
  shared = screen;
  return screen;
}

Screen::Screen(const asio::any_io_executor& executor)
    : can_redraw_(CanRedraw()),
      outputs_are_one_(OutputsAreOne()),
      signals_(executor, SIGWINCH, SIGCONT) {
  if (std::signal(SIGTSTP, SIG_IGN) != SIG_IGN) signals_.add(SIGTSTP);
  DivertPrinting(std::bind_front(&Screen::Print, this));
}

Screen::~Screen() {
  status_.clear();
  SetInput(std::nullopt);
  DivertPrinting(nullptr);
}

int Screen::Columns() { return WindowSize().column; }

int Screen::Rows() { return WindowSize().row; }

void Screen::SetStatus(std::vector<std::string> lines) {
  status_ = std::move(lines);
  if (can_redraw_) Redraw();
}

void Screen::SetInput(std::optional<InputLine> input) {
  input_ = std::move(input);
  can_redraw_ ? Redraw() : Echo();
}

void Screen::KeepInput(const std::string& line) {
  if (!can_redraw_) {
    input_ = InputLine{line};
    Echo();
    return SetInput(std::nullopt);
  }
  input_.reset();
  Print(stderr, Concat(open_line_.empty() ? "" : "\n", line, "\n"));
}

void Screen::Clear() {
  if (!can_redraw_) return;
  WriteDirectly(stderr, "\x1b[H\x1b[2J");
  drawn_ = {};
  Redraw();
}

void Screen::Print(std::FILE* stream, std::string_view text) {
  if (text.empty() || (stream == stdout && !outputs_are_one_)) return WriteDirectly(stream, text);
  if (can_redraw_ && IsInBackground()) return WriteDirectly(stream, text);
  if (can_redraw_) {
    open_line_ += text;
    return Redraw();
  }
  EndEcho();
  WriteDirectly(stream, text);
  open_line_ = text.substr(text.rfind('\n') + 1);
  if (open_line_.empty()) Echo();
}

// The cursor cannot go back above the window's top, so all must fit in it.
Screen::Picture Screen::Compose() const {
  Picture picture{open_line_};
  const bool has_status = !status_.empty() && !(input_ && input_->hides_status);
  if ((!has_status && !input_) || IsInBackground()) return picture;
  const std::string_view open = std::string_view(open_line_).substr(open_line_.rfind('\n') + 1);
  int room = WindowSize().row - 1;
  if (!open.empty()) {
    picture.up_to_cursor += "\n";
    room -= std::min(RowsOf(open), kOpenRowsMax);
  }
  const std::ptrdiff_t shown =
      has_status ? std::clamp<std::ptrdiff_t>(room / 2, 1, std::ssize(status_)) : 0;
  for (auto line = status_.end() - shown; line != status_.end(); ++line, --room)
    picture.up_to_cursor += *line + "\n";
  if (!input_) return picture;
  const int rows_after = std::min(RowsOf(input_->after_cursor) - 1, room / 2);
  const std::string start(LastRows(input_->prompt + input_->before_cursor, room - rows_after));
  picture.up_to_cursor += start;
  const std::string whole(FirstRows(start + input_->after_cursor, std::max(room, 1)));
  picture.rest = whole.substr(std::min(start.size(), whole.size()));
  return picture;
}

// Rows are counted at today's width, since a terminal wraps its lines anew when it is resized. The
// space is for tmux, to which an erasure from the left edge ends the line above, or clears all.
std::string Screen::Erasure() const {
  return Concat("\r", CursorMove(CellAfter(drawn_.up_to_cursor).row, "A"), " \x1b[J\r");
}

void Screen::Redraw() {
  Picture picture = Compose();
  const std::string& start = picture.up_to_cursor;
  std::size_t settled = open_line_.rfind('\n') + 1;
  if (const std::string_view open = std::string_view(open_line_).substr(settled);
      RowsOf(open) > std::min(kOpenRowsMax, WindowSize().row / 3))
    settled = open_line_.size() - LastRows(open, 1).size();
  const std::string moving = start.substr(settled);
  const Cell cursor = CellAfter(moving);
  // At the right edge, the cursor goes on to the next row only with the next character.
  if (cursor.row == RowsOf(moving) && picture.rest.empty()) picture.rest = " ";
  const bool only_grows = drawn_.rest.empty() && start.starts_with(drawn_.up_to_cursor);
  std::string codes = only_grows ? start.substr(drawn_.up_to_cursor.size()) : Erasure() + start;
  if (!picture.rest.empty()) {
    codes +=
        Concat(picture.rest, "\r", CursorMove(RowsOf(moving + picture.rest) - 1 - cursor.row, "A"),
               CursorMove(cursor.column, "C"));
  }
  WriteDirectly(stderr, codes);
  open_line_.erase(0, settled);
  drawn_ = {moving, picture.rest};
}

// With nothing but the backspace.
void Screen::Echo() {
  if (!input_) return EndEcho();
  const std::string wanted = input_->prompt + input_->before_cursor + input_->after_cursor;
  std::string& shown = drawn_.up_to_cursor;
  if (shown.empty() && !std::exchange(open_line_, {}).empty()) WriteEcho("\n");
  const std::string_view kept =
      Head(shown, std::ranges::mismatch(shown, wanted).in1 - shown.begin());
  const Wrapping gone = Wrap(shown.substr(kept.size()), Columns());
  std::string codes;
  for (int column = 0; column < gone.end_column; ++column) codes += "\b \b";
  WriteEcho(gone.row_starts.size() > 1 ? "\n" + wanted : codes + wanted.substr(kept.size()));
  shown = wanted;
}

void Screen::EndEcho() {
  if (!std::exchange(drawn_, {}).up_to_cursor.empty()) WriteEcho("\n");
}

void Screen::WatchSignals() {
  signals_.async_wait([weak = weak_from_this()](boost::system::error_code error, int number) {
    const auto self = weak.lock();
    if (error || !self) return;
    if (number == SIGTSTP) self->Stop();
    // The shell has put its own settings in place meanwhile.
    if (number != SIGWINCH) RawMode::Enter();
    if (number == SIGWINCH && self->can_redraw_ && !self->drawn_.up_to_cursor.empty()) {
      WriteDirectly(stderr, self->Erasure());
      self->drawn_ = {};
    }
    self->SetInput(self->input_);
    self->WatchSignals();
  });
}

void Screen::Stop() {
  if (can_redraw_) {
    WriteDirectly(stderr, Concat(Erasure(), open_line_, open_line_.empty() ? "" : "\n"));
    open_line_.clear();
    drawn_ = {};
  }
  EndEcho();
  RawMode::Leave();
  signals_.remove(SIGTSTP);
  std::raise(SIGTSTP);
  signals_.add(SIGTSTP);
}

}  // namespace modrail::cli
