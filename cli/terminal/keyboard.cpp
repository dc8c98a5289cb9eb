#include "cli/terminal/keyboard.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "cli/terminal/style.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

using TerminalStream = asio::posix::stream_descriptor;

// A key that is struck twice comes again sooner than this, and sooner than anyone reads a question.
constexpr std::chrono::milliseconds kQuietBeforeQuestion{400};
// Someone who is in the middle of a sentence pauses for longer.
constexpr std::chrono::milliseconds kQuietWithinSentence{1200};
// So many bytes at once are a paste, whose pieces come sooner than this after each other.
constexpr std::size_t kBurstBytesMin = 64;
constexpr std::chrono::milliseconds kBurstGapMax{40};
constexpr std::chrono::seconds kMarkedPasteGapMax{3};
constexpr std::chrono::seconds kCancellationDelayMax{10};
constexpr std::size_t kShownCharactersMax = 8000;
constexpr std::size_t kKeptBytesMax = 2000;
constexpr int kKeptLinesMax = 20;

// It outlasts a Keyboard, since a run may take one for each question.
struct Typeahead {
  std::string unread;
  std::optional<Duration> last_input;
};

Typeahead& TheTypeahead() {
  static Typeahead typeahead;
  return typeahead;
}

// A descriptor that does not block must not be shared with stdout or with the shell.
TerminalStream OpenTerminal(const asio::any_io_executor& executor) {
  constexpr int kFlags = O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  const char* name = ttyname(STDIN_FILENO);
  int own = name == nullptr ? -1 : open(name, kFlags);
  if (own < 0) own = open("/dev/tty", kFlags);
  if (own < 0) throw ResultError(SystemError("cannot read the terminal", errno));
  return {executor, own};
}

std::string AsShown(std::string_view typed) {
  return absl::StrReplaceAll(Printable(typed), {{"\t", "    "}, {"\n", "\n  "}});
}

// What stays on the screen of a line that was entered.
std::string AsKept(std::string_view typed) {
  std::size_t end = 0;
  for (int lines = 0; lines < kKeptLinesMax && end < typed.size(); ++lines)
    end = std::min(typed.find('\n', end + 1), typed.size());
  const std::string_view start = Head(typed, std::min(end, kKeptBytesMax));
  if (start.size() == typed.size()) return AsShown(typed);
  return AsShown(start) +
         Styled(Style::kDim, Concat("\n  … and ", typed.size() - start.size(), " more bytes"));
}

Task<bool> AwaitChange(Condition& condition) {
  co_await condition.Wait();
  co_return true;
}

}  // namespace

std::shared_ptr<Keyboard> Keyboard::Take(const asio::any_io_executor& executor) {
  static std::weak_ptr<Keyboard> shared;
  if (auto keyboard = shared.lock()) return keyboard;
  auto keyboard = std::make_shared<Keyboard>(executor);
  shared = keyboard;
  keyboard->TakeInput();
  // The kernel keeps a Ctrl-D from before as a NUL.
  std::ranges::replace(TheTypeahead().unread, '\0', '\x04');
  keyboard->Watch();
  return keyboard;
}

Keyboard::Keyboard(const asio::any_io_executor& executor)
    : screen_(Screen::Take(executor)), terminal_(OpenTerminal(executor)), changed_(executor) {}

void Keyboard::Watch() {
  if (has_ended_) return;
  terminal_.async_wait(TerminalStream::wait_read,
                       [weak = weak_from_this()](boost::system::error_code error) {
                         const auto self = weak.lock();
                         if (error || !self) return;
                         self->TakeInput();
                         self->Watch();
                       });
}

// Nothing is drawn during a paste: its sender may read no output until it is done.
void Keyboard::TakeInput() {
  auto& [unread, last_input] = TheTypeahead();
  const std::size_t known = unread.size();
  std::array<char, 4096> buffer;
  ssize_t count = 0;
  while ((count = read(terminal_.native_handle(), buffer.data(), buffer.size())) > 0)
    unread.append(buffer.data(), count);
  has_ended_ = count == 0 || (errno != EAGAIN && errno != EINTR);
  if (has_ended_) return Settle();
  if (unread.size() == known) return;
  last_input = Clock::System()->Elapsed();
  is_settled_ = is_settled_ && unread.size() - known < kBurstBytesMin && !unread.ends_with('\x1b');
  if (is_settled_) return Settle();
  pause_ = Clock::System()->After(terminal_.get_executor(), kBurstGapMax, [this] {
    is_settled_ = true;
    TakeInput();  // This process may be what has paused.
    if (is_settled_) Settle();
  });
}

void Keyboard::Settle() {
  std::string& unread = TheTypeahead().unread;
  is_settled_ = true;
  if (EndsWithinPaste(unread)) {
    // If its end were lost, no key would work any more.
    pause_ = Clock::System()->After(terminal_.get_executor(), kMarkedPasteGapMax, [this, &unread] {
      if (EndsWithinPaste(unread)) unread += kPasteEnd;
      Settle();
    });
  } else if (const std::size_t key = unread.rfind(kInterruptKey);
             readers_.empty() && key != std::string::npos) {
    unread.erase(0, key + 1);
    std::raise(SIGINT);
  }
  changed_.NotifyAll();
}

Task<TypedLine> Keyboard::ReadLine(Editor& editor, LineRequest request) {
  const auto reader =
      readers_.insert(request.is_question ? readers_.end() : readers_.begin(), {editor, request});
  const absl::Cleanup leave = [&, self = shared_from_this()] {
    if (&readers_.back() == &*reader) screen_->SetInput(std::nullopt);
    readers_.erase(reader);
    changed_.NotifyAll();
  };
  for (Show(*reader);; co_await changed_.Wait()) {
    if (&readers_.back() != &*reader || !is_settled_) continue;
    if (auto line = UseKeys(*reader)) co_return std::move(*line);
    if (has_ended_) co_return TypedLine{TypedLine::End::kEndOfInput};
    Show(*reader);
  }
}

std::optional<TypedLine> Keyboard::UseKeys(const Reader& reader) {
  std::string& unread = TheTypeahead().unread;
  std::string_view rest = unread;
  std::optional<TypedLine> line;
  while (const auto key = line ? std::nullopt : TakeKeystroke(rest)) line = Use(*key, reader);
  unread.erase(0, unread.size() - rest.size());
  return line;
}

std::optional<TypedLine> Keyboard::Use(const Keystroke& key, const Reader& reader) {
  using enum Keystroke::Kind;
  Editor& editor = reader.editor;
  if (key.kind == kEnter) return Enter(key, reader);
  if (key.kind == kInterrupt) return TypedLine{TypedLine::End::kInterrupt};
  if (key.kind == kEndOfInput && editor.size() == 0) return TypedLine{TypedLine::End::kEndOfInput};
  if (key.kind == kEndOfInput && !editor.AfterCursor(1).empty()) editor.Move(Motion::kDelete);
  if (key.kind == kKeys) editor.Press(key.text);
  if (key.kind == kInsert) editor.Insert(key.text);
  if (key.kind == kMotion) editor.Move(key.motion);
  if (key.kind == kTab && reader.request.complete) reader.request.complete(editor);
  if (key.kind == kClearScreen) screen_->Clear();
  return std::nullopt;
}

std::optional<TypedLine> Keyboard::Enter(const Keystroke& key, const Reader& reader) {
  const auto& [editor, request] = reader;
  const bool is_pasted = key.is_followed && request.joins_lines && request.joins_lines(editor);
  if (is_pasted || editor.BeforeCursor(1) == "\\") {
    editor.Insert("\n", is_pasted ? 0 : 1);
    return std::nullopt;
  }
  TypedLine line{.text = editor.Take()};
  if (!request.is_aside) screen_->KeepInput(request.prompt + AsKept(line.text));
  return line;
}

void Keyboard::Show(const Reader& reader) {
  const auto& [editor, request] = reader;
  if (&reader != &readers_.back()) return;
  if (request.is_aside && editor.size() == 0) return screen_->SetInput(std::nullopt);
  screen_->SetInput(InputLine{request.prompt, AsShown(editor.BeforeCursor(kShownCharactersMax)),
                              AsShown(editor.AfterCursor(kShownCharactersMax)),
                              !request.keeps_status});
}

Task<> Keyboard::DropEarlierInput() {
  auto& [unread, last_input] = TheTypeahead();
  for (TakeInput(); last_input && !has_ended_; TakeInput()) {
    const bool is_in_sentence = !readers_.empty() && readers_.back().editor.size() > 0;
    const Duration left = *last_input - Clock::System()->Elapsed() +
                          (is_in_sentence ? kQuietWithinSentence : kQuietBeforeQuestion);
    if (left <= Duration::zero()) break;
    co_await Clock::System()->Within(left, AwaitChange(changed_));
  }
  if (!absl::StripAsciiWhitespace(std::exchange(unread, {})).empty())
    PrintDiagnostic("  (What was typed before this question is ignored.)\n");
}

Task<std::optional<std::string>> AskOnTerminal(std::string question) {
  const auto keyboard = Keyboard::Take(co_await asio::this_coro::executor);
  Editor editor;
  co_await keyboard->DropEarlierInput();
  const std::size_t prompt_start = question.rfind('\n') + 1;
  PrintDiagnostic(question.substr(0, prompt_start));
  // The first line of a paste is no answer.
  const auto joins_lines = [](const Editor& /*editor*/) { return true; };
  TypedLine line = co_await keyboard->ReadLine(
      editor,
      {.prompt = question.substr(prompt_start), .joins_lines = joins_lines, .is_question = true});
  if (line.end == TypedLine::End::kEnter) co_return std::move(line.text);
  if (line.end == TypedLine::End::kInterrupt) {
    std::raise(SIGINT);
    // An answer must not get ahead of the cancellation that follows.
    co_await Clock::System()->Sleep(kCancellationDelayMax);
  }
  co_return std::nullopt;
}

Task<char> AskForLetter(std::string question, std::string_view choices) {
  while (const auto line = co_await AskOnTerminal(question)) {
    const std::string typed = absl::AsciiStrToLower(absl::StripAsciiWhitespace(*line));
    for (const std::string_view word : {"yes", "no", "always"}) {
      if ((typed == word || typed == word.substr(0, 1)) &&
          choices.find(word[0]) != std::string_view::npos)
        co_return word[0];
    }
    question = Concat("  Type one of the letters ", choices, ": ");
  }
  co_return 'n';
}

}  // namespace modrail::cli
