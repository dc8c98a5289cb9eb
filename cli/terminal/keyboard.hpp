#pragma once

// What a person types on the terminal at stdin. A task that reads can be cancelled.

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <boost/asio/posix/stream_descriptor.hpp>

#include "cli/terminal/editor.hpp"
#include "cli/terminal/keys.hpp"
#include "cli/terminal/raw_mode.hpp"
#include "cli/terminal/screen.hpp"
#include "modrail/base/async.hpp"
#include "modrail/base/clock.hpp"

namespace modrail::cli {

struct LineRequest {
  std::string prompt;  // One printable line.
  // It is read beside a run: it shows only once it has text, and leaves nothing on the screen.
  bool is_aside = false;
  // Whether Enter is only a line break, if more text came with it. If null, it never is.
  std::function<bool(const Editor&)> joins_lines;
  std::function<void(Editor&)> complete;  // For Tab.
  bool is_question = false;
  bool keeps_status = false;  // The screen's lines of status stay above it.
};

struct TypedLine {
  enum class End { kEnter, kInterrupt, kEndOfInput };

  End end = End::kEnter;
  std::string text;  // Unless it ended with Enter, the text is still in the editor.
};

// While it exists, the terminal is in RawMode, and what is typed is kept for the next line that is
// read. Ctrl-C raises SIGINT unless a line is being read.
class Keyboard : public std::enable_shared_from_this<Keyboard> {
 public:
  // The process has one, for as long as anyone keeps it. Use it on one thread.
  static std::shared_ptr<Keyboard> Take(const asio::any_io_executor& executor);

  explicit Keyboard(const asio::any_io_executor& executor);

  // A question takes the keys and the screen from any other task that reads, which then waits.
  Task<TypedLine> ReadLine(Editor& editor, LineRequest request);
  // Waits for a pause in the typing, and drops what no reader has taken by then.
  Task<> DropEarlierInput();
  // Shows the line again, after another has changed its editor.
  void Redraw() { changed_.NotifyAll(); }

 private:
  struct Reader {
    Editor& editor;
    const LineRequest& request;
  };

  void Watch();
  void TakeInput();
  void Settle();
  std::optional<TypedLine> UseKeys(const Reader& reader);
  std::optional<TypedLine> Use(const Keystroke& key, const Reader& reader);
  std::optional<TypedLine> Enter(const Keystroke& key, const Reader& reader);
  void Show(const Reader& reader);

  std::shared_ptr<Screen> screen_;
  RawMode mode_;
  asio::posix::stream_descriptor terminal_;
  Condition changed_;
  std::list<Reader> readers_;
  Clock::Alarm pause_;
  bool is_settled_ = true;  // If not, a paste or a key's code is still coming in.
  bool has_ended_ = false;
};

// Prints `question`, whose last line becomes the prompt, and gives the next line; nothing at the
// end of input. Nothing that was typed before it was shown can answer it. Ctrl-C raises SIGINT.
Task<std::optional<std::string>> AskOnTerminal(std::string question);

// Asks until a line is "yes", "no" or "always", or its first letter, and among `choices`. Gives
// that letter, or 'n' at the end of input.
Task<char> AskForLetter(std::string question, std::string_view choices);

}  // namespace modrail::cli
