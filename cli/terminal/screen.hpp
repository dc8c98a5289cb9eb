#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <boost/asio/signal_set.hpp>

#include "modrail/base/task.hpp"

namespace modrail::cli {

// Text that is being typed. All of it is printable.
struct InputLine {
  std::string prompt;
  std::string before_cursor;
  std::string after_cursor;
  bool hides_status = false;
};

// The last rows of the terminal at stderr: some lines of status, and the input beneath them. While
// it exists, all that the program prints appears above them. It follows the window's size, and
// clears them away for Ctrl-Z. A terminal that cannot redraw gets no status, and a plain echo.
class Screen : public std::enable_shared_from_this<Screen> {
 public:
  // The process has one, for as long as anyone keeps it. Use it on one thread.
  static std::shared_ptr<Screen> Take(const asio::any_io_executor& executor);

  explicit Screen(const asio::any_io_executor& executor);
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  static int Columns();
  static int Rows();

  // Each is one row.
  void SetStatus(std::vector<std::string> lines);
  void SetInput(std::optional<InputLine> input);
  // Takes the input away, and leaves `line` among what was printed.
  void KeepInput(const std::string& line);
  void Clear();

 private:
  struct Picture {
    std::string up_to_cursor;
    std::string rest;
  };

  void Print(std::FILE* stream, std::string_view text);
  Picture Compose() const;
  std::string Erasure() const;
  void Redraw();
  void Echo();
  void EndEcho();
  void WatchSignals();
  void Stop();

  const bool can_redraw_;
  const bool outputs_are_one_;
  asio::signal_set signals_;
  std::vector<std::string> status_;
  std::optional<InputLine> input_;
  std::string open_line_;  // What was printed after the last line break. It is drawn again too.
  Picture drawn_;
};

}  // namespace modrail::cli
