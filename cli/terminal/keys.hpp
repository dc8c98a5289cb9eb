#pragma once

// What the bytes from a terminal mean.

#include <optional>
#include <string>
#include <string_view>

#include "cli/terminal/editor.hpp"

namespace modrail::cli {

inline constexpr std::string_view kPasteEnd = "\x1b[201~";
inline constexpr char kInterruptKey = '\x03';

struct Keystroke {
  enum class Kind {
    kKeys,    // Any number that are the editor's own business.
    kInsert,  // A paste, or a line break that sends nothing.
    kMotion,
    kEnter,
    kTab,
    kInterrupt,
    kEndOfInput,
    kClearScreen,
    kUnknown
  };

  Kind kind = Kind::kUnknown;
  std::string text;
  Motion motion = Motion::kLeft;
  bool is_followed = false;  // Of Enter: more text came with it, as in a paste that is not marked.
};

// Takes one off the front of `bytes`. Gives nothing if they end before it does.
std::optional<Keystroke> TakeKeystroke(std::string_view& bytes);

bool EndsWithinPaste(std::string_view bytes);

}  // namespace modrail::cli
