#include "cli/terminal/keys.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <bit>
#include <map>

namespace modrail::cli {
namespace {

using KeyKind = Keystroke::Kind;

constexpr std::string_view kPasteStart = "\x1b[200~";
constexpr std::string_view kSpecialKeys = "\r\n\t\x03\x04\x0c\x0e\x10\x1b";

// As xterm, rxvt, tmux and the Linux console send them, without the escape.
std::optional<Motion> MotionOf(std::string_view code) {
  using enum Motion;
  static const std::map<std::string_view, Motion> motions{
      {"[A", kUp},          {"OA", kUp},           {"[B", kDown},        {"OB", kDown},
      {"[C", kRight},       {"OC", kRight},        {"[D", kLeft},        {"OD", kLeft},
      {"[H", kHome},        {"OH", kHome},         {"[1~", kHome},       {"[7~", kHome},
      {"[F", kEnd},         {"OF", kEnd},          {"[4~", kEnd},        {"[8~", kEnd},
      {"[1;5D", kWordLeft}, {"[1;5C", kWordRight}, {"[1;3D", kWordLeft}, {"[1;3C", kWordRight},
      {"Od", kWordLeft},    {"Oc", kWordRight},    {"[3~", kDelete}};
  const auto found = motions.find(code);
  return found == motions.end() ? std::nullopt : std::optional(found->second);
}

std::string_view TakeFront(std::string_view& bytes, std::size_t count) {
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(front.size());
  return front;
}

std::optional<Keystroke> TakePaste(std::string_view& bytes) {
  const std::size_t end = bytes.find(kPasteEnd);
  if (end == std::string_view::npos) return std::nullopt;
  const std::string text(TakeFront(bytes, end).substr(kPasteStart.size()));
  bytes.remove_prefix(kPasteEnd.size());
  return Keystroke{KeyKind::kInsert, absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}})};
}

// A code is taken whole, so that one which means nothing here leaves no letters in the line.
std::optional<Keystroke> TakeEscape(std::string_view& bytes) {
  if (bytes.starts_with(kPasteStart)) return TakePaste(bytes);
  const char second = bytes.size() > 1 ? bytes[1] : '\0';
  std::size_t last = 2;
  if (second == '\r' || second == '\n') {
    last = 1;
  } else if (second == '[') {
    while (last < bytes.size() && bytes[last] >= ' ' && bytes[last] < '@') ++last;
  } else if (second != 'O') {
    const bool is_alt = absl::ascii_isprint(second) || second == '\x7f' || second == '\b';
    return Keystroke{KeyKind::kKeys, std::string(TakeFront(bytes, is_alt ? 2 : 1))};
  }
  if (last >= bytes.size()) return std::nullopt;
  const std::string_view code = TakeFront(bytes, last + 1).substr(1);
  // Alt-Enter, and Shift-Enter where a terminal tells that from Enter.
  if (last == 1 || code == "[13;2u" || code == "[27;2;13~")
    return Keystroke{KeyKind::kInsert, "\n"};
  const std::optional<Motion> motion = MotionOf(code);
  return motion ? Keystroke{.kind = KeyKind::kMotion, .motion = *motion} : Keystroke();
}

Keystroke TakeEnter(std::string_view& bytes) {
  bytes.remove_prefix(bytes.starts_with("\r\n") ? 2 : 1);
  return {.kind = KeyKind::kEnter,
          .is_followed =
              !bytes.empty() && (!absl::ascii_iscntrl(bytes[0]) || absl::ascii_isspace(bytes[0]))};
}

// All but a last character that has not come whole.
std::size_t WholeCharacters(std::string_view bytes) {
  for (int back = 1; back <= std::min<std::ptrdiff_t>(3, std::ssize(bytes)); ++back) {
    const int size = std::countl_one(static_cast<unsigned char>(bytes[bytes.size() - back]));
    if (size != 1) return bytes.size() - (size > back ? back : 0);
  }
  return bytes.size();
}

}  // namespace

std::optional<Keystroke> TakeKeystroke(std::string_view& bytes) {
  if (const std::size_t count = std::min(bytes.find_first_of(kSpecialKeys), WholeCharacters(bytes));
      count > 0)
    return Keystroke{KeyKind::kKeys, std::string(TakeFront(bytes, count))};
  if (bytes.empty() || kSpecialKeys.find(bytes[0]) == std::string_view::npos) return std::nullopt;
  if (bytes[0] == '\x1b') return TakeEscape(bytes);
  if (bytes[0] == '\r' || bytes[0] == '\n') return TakeEnter(bytes);
  switch (const char key = TakeFront(bytes, 1)[0]) {
    case '\t':
      return Keystroke{KeyKind::kTab};
    case kInterruptKey:
      return Keystroke{KeyKind::kInterrupt};
    case '\x04':
      return Keystroke{KeyKind::kEndOfInput};
    case '\x0c':
      return Keystroke{KeyKind::kClearScreen};
    default:
      return Keystroke{.kind = KeyKind::kMotion,
                       .motion = key == '\x10' ? Motion::kUp : Motion::kDown};
  }
}

bool EndsWithinPaste(std::string_view bytes) {
  const std::size_t start = bytes.rfind(kPasteStart);
  return start != std::string_view::npos && bytes.find(kPasteEnd, start) == std::string_view::npos;
}

}  // namespace modrail::cli
