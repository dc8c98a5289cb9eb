#include "cli/terminal/call_lines.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>

#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kBriefBytesMax = 160;
constexpr std::size_t kAroundMatchBytes = 50;
constexpr std::size_t kNameBytesMax = 240;
constexpr std::size_t kPrintedAtOnceBytes = 64 * 1024;

// The member that says most about a call; null if there is none.
const char* MainKeyOf(const Json& input) {
  for (const char* key : {"command", "file_path", "notebook_path", "filePath", "pattern", "url",
                          "query", "description"}) {
    if (Member(input, key).is_string()) return key;
  }
  return nullptr;
}

std::string PartAround(std::string_view text, std::string_view sought) {
  const std::size_t at = text.find(sought);
  if (at == std::string_view::npos || text.size() <= kBriefBytesMax ||
      at + sought.size() + kAroundMatchBytes <= kBriefBytesMax)
    return OneLine(text, kBriefBytesMax);
  const std::string_view before = Tail(text.substr(0, at), kAroundMatchBytes);
  const std::size_t bytes = std::max(kBriefBytesMax, sought.size() + 2 * kAroundMatchBytes);
  return (before.size() < at ? "…" : "") + OneLine(text.substr(at - before.size()), bytes);
}

std::string InputInFull(const LoggedCall& call) {
  std::string text;
  const auto add = [&text](const std::string& name, const Json& value) {
    const std::string words = value.is_string() ? value.get<std::string>() : DumpJson(value);
    // Indented, no line of it can pass for a call.
    text += Concat("    ",
                   absl::StrReplaceAll(Printable(name + ": " + words), {{"\n", "\n      "}}), "\n");
  };
  if (!call.input.is_object()) add("input", call.input);
  for (auto member = call.input.begin(); call.input.is_object() && member != call.input.end();
       ++member)
    add(member.key(), *member);
  if (!call.refused_by.empty()) add("(refused by " + call.refused_by + ")", call.reason);
  return text;
}

// The time, the session, the id, the tool and the outcome.
using CallCells = std::array<std::string_view, 5>;

// Nearly all are plain, and a listing may have a million.
void AppendCell(std::string& text, std::string_view cell) {
  if (cell.size() <= kNameBytesMax && std::ranges::all_of(cell, absl::ascii_isprint)) {
    text += cell;
  } else {
    text += OneLine(cell, kNameBytesMax);
  }
}

CallCells CellsOf(const LoggedCall& call, std::string_view time) {
  return {time, call.session_id, call.tool_use_id, call.tool,
          call.may_be_refused ? "failed or refused" : EnumName(call.outcome)};
}

}  // namespace

std::string InputInBrief(const Json& input, std::string_view sought) {
  const char* key = MainKeyOf(input);
  const std::string main = key != nullptr ? StringMember(input, key) : DumpJson(input);
  std::string brief = PartAround(main, sought);
  if (main.find(sought) != std::string::npos || !input.is_object()) return brief;
  for (auto member = input.begin(); member != input.end(); ++member) {
    if (const std::string* found = FindInInput(*member, sought))
      return Concat(brief, "  [", OneLine(member.key(), kNameBytesMax), ": ",
                    PartAround(*found, sought), "]");
  }
  return brief;
}

void PrintCalls(std::span<const LoggedCall> calls, std::string_view sought, bool is_full) {
  constexpr std::size_t kColumnWidthMax = 40;  // One long name must not push all lines apart.
  std::array<std::size_t, 5> widths{16, 7, 4, 4, 7};
  for (const LoggedCall& call : calls) {
    const CallCells cells = CellsOf(call, "");
    for (std::size_t i = 0; i < cells.size(); ++i)
      widths.at(i) = std::max(widths.at(i), std::min(cells.at(i).size(), kColumnWidthMax));
  }
  std::string text;
  const auto add_line = [&](const CallCells& cells, const std::string& rest) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::size_t start = text.size();
      AppendCell(text, cells.at(i));
      text.resize(std::max(text.size(), start + widths.at(i)) + 2, ' ');
    }
    if (rest.empty()) text.resize(text.find_last_not_of(' ') + 1);
    text.append(rest).append("\n");
  };
  add_line({"TIME", "SESSION", "CALL", "TOOL", "OUTCOME"}, is_full ? "" : "INPUT");
  const absl::TimeZone zone = absl::LocalTimeZone();
  for (const LoggedCall& call : calls) {
    const std::string time =
        absl::FormatTime("%Y-%m-%d %H:%M", absl::FromUnixMillis(call.time_ms), zone);
    add_line(CellsOf(call, time), is_full ? "" : InputInBrief(call.input, sought));
    if (is_full) text += InputInFull(call);
    if (text.size() > kPrintedAtOnceBytes) PrintResult(std::exchange(text, ""));
  }
  PrintResult(text);
}

}  // namespace modrail::cli
