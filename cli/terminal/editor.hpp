#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace modrail::cli {

enum class Motion { kLeft, kRight, kWordLeft, kWordRight, kHome, kEnd, kDelete, kUp, kDown };

// Text of any number of lines that libedit edits, with its keys, its history, its searches and the
// user's ~/.editrc. It neither reads nor draws: a run's output and its questions share the terminal
// with the text, and libedit would need it alone. Text past the limit of a prompt is left out.
class Editor {
 public:
  // Throws ResultError if libedit cannot be had.
  Editor();
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor();

  // As if they were typed. None may be a line break.
  void Press(std::string_view keys);
  // Up and down go through the text's lines, and then through the history.
  void Move(Motion motion);
  // At the cursor, and in the place of `replaced` characters before it.
  void Insert(std::string_view text, int replaced = 0);
  // Gives the text, and starts afresh.
  std::string Take();
  // Adds the newest entry of the history.
  void Remember(std::string_view text);

  // These count in characters.
  std::size_t size() const;
  std::string BeforeCursor(std::size_t count_max) const;
  std::string AfterCursor(std::size_t count_max) const;

 private:
  class Library;

  std::unique_ptr<Library> library_;
};

}  // namespace modrail::cli
