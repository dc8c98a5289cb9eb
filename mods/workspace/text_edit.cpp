#include "mods/workspace/text_edit.hpp"

#include <absl/strings/str_replace.h>

#include <algorithm>

#include "modrail/base/text.hpp"

namespace modrail::mods::workspace {
namespace {

std::string WithLineEnds(std::string_view text, bool crlf) {
  const char* end = crlf ? "\r\n" : "\n";
  return absl::StrReplaceAll({text.data(), text.size()}, {{"\r\n", end}, {"\n", end}});
}

bool IsCrlfAt(std::string_view content, std::size_t line_feed) {
  return line_feed != std::string_view::npos && line_feed > 0 && content[line_feed - 1] == '\r';
}

// The position in `content` that lies `count` characters after `from`, where CRLF counts as one.
std::size_t Advance(std::string_view content, std::size_t from, std::size_t count) {
  for (; count > 0; --count) from += content.substr(from).starts_with("\r\n") ? 2 : 1;
  return from;
}

}  // namespace

std::vector<std::string_view> SplitLines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::size_t end = text.find('\n');
    lines.push_back(text.substr(0, IsCrlfAt(text, end) ? end - 1 : end));
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  }
  return lines;
}

Replacement ReplaceText(std::string_view content, std::string_view old_text,
                        std::string_view new_text, std::size_t bytes_max) {
  const std::string plain = WithLineEnds(content, false);
  const std::string wanted = WithLineEnds(old_text, false);
  const std::size_t last_line_feed = content.rfind('\n');
  Replacement replaced;
  std::size_t done = 0;
  std::size_t plain_done = 0;
  std::size_t line_feed = content.find('\n');
  for (std::size_t at = 0; replaced.content.size() <= bytes_max &&
                           (at = plain.find(wanted, plain_done)) != std::string::npos;) {
    const std::size_t start = Advance(content, done, at - plain_done);
    if (line_feed < start) line_feed = content.find('\n', start);
    replaced.content += content.substr(done, start - done);
    replaced.content +=
        WithLineEnds(new_text, IsCrlfAt(content, std::min(line_feed, last_line_feed)));
    done = Advance(content, start, wanted.size());
    plain_done = at + wanted.size();
    ++replaced.count;
  }
  replaced.content += content.substr(done);
  return replaced;
}

std::string InStyleOf(std::string_view original, std::string_view content) {
  const std::string_view mark = original.substr(0, original.size() - WithoutBom(original).size());
  const auto line_feeds = static_cast<std::size_t>(std::ranges::count(original, '\n'));
  const std::size_t crlfs = original.size() - WithLineEnds(original, false).size();
  if (!mark.empty()) content = WithoutBom(content);
  return Concat(mark, 2 * crlfs > line_feeds ? WithLineEnds(content, true) : std::string(content));
}

Json StructuredPatch(std::string_view before, std::string_view after) {
  constexpr std::size_t kContextLines = 3;
  constexpr std::size_t kHunkLinesMax = 20'000;
  const auto old_lines = SplitLines(before);
  const auto new_lines = SplitLines(after);
  const std::size_t shorter = std::min(old_lines.size(), new_lines.size());
  std::size_t head = 0;
  std::size_t tail = 0;
  while (head < shorter && old_lines[head] == new_lines[head]) ++head;
  while (head + tail < shorter && *(old_lines.end() - 1 - static_cast<long>(tail)) ==
                                      *(new_lines.end() - 1 - static_cast<long>(tail))) {
    ++tail;
  }
  const std::size_t changed = old_lines.size() + new_lines.size() - 2 * (head + tail);
  if (changed == 0 || changed > kHunkLinesMax) return Json::array();

  const std::size_t first = head - std::min(head, kContextLines);
  const std::size_t unshown = tail - std::min(tail, kContextLines);
  Json lines = Json::array();
  const auto add = [&](const char* sign, const auto& from, std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) lines.push_back(Concat(sign, from[i]));
  };
  add(" ", old_lines, first, head);
  add("-", old_lines, head, old_lines.size() - tail);
  add("+", new_lines, head, new_lines.size() - tail);
  add(" ", old_lines, old_lines.size() - tail, old_lines.size() - unshown);
  return Json::array({{{"oldStart", first + 1},
                       {"oldLines", old_lines.size() - unshown - first},
                       {"newStart", first + 1},
                       {"newLines", new_lines.size() - unshown - first},
                       {"lines", std::move(lines)}}});
}

}  // namespace modrail::mods::workspace
