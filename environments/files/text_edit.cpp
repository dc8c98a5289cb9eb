#include "environments/files/text_edit.hpp"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

std::string WithLineEnds(std::string_view text, bool crlf) {
  const char* end = crlf ? "\r\n" : "\n";
  return absl::StrReplaceAll({text.data(), text.size()}, {{"\r\n", end}, {"\n", end}});
}

// std::string::find takes quadratic time on repetitive text.
std::size_t Find(std::string_view text, std::string_view part, std::size_t from) {
  const void* found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found == nullptr ? std::string::npos : static_cast<const char*>(found) - text.data();
}

bool IsCrlfAt(std::string_view content, std::size_t line_feed) {
  return line_feed != std::string_view::npos && line_feed > 0 && content[line_feed - 1] == '\r';
}

// The position in `content` that lies `count` characters after `from`, where CRLF counts as one.
std::size_t Advance(std::string_view content, std::size_t from, std::size_t count) {
  for (; count > 0; --count) from += content.substr(from).starts_with("\r\n") ? 2 : 1;
  return from;
}

// The end that follows `line`, which lies in `text`; empty for a last line without one.
std::string_view EndAfter(std::string_view line, std::string_view text) {
  const std::string_view rest = text.substr(line.data() + line.size() - text.data());
  return rest.substr(0, rest.starts_with('\r') ? 2 : 1);
}

// How many lines the two have in common at their starts, and how many more at their ends.
std::pair<std::size_t, std::size_t> CommonLines(const std::vector<std::string_view>& left,
                                                const std::vector<std::string_view>& right) {
  const std::size_t shorter = std::min(left.size(), right.size());
  std::size_t head = 0;
  std::size_t tail = 0;
  while (head < shorter && left[head] == right[head]) ++head;
  while (head + tail < shorter && left[left.size() - 1 - tail] == right[right.size() - 1 - tail])
    ++tail;
  return {head, tail};
}

// `text`, where a line that `original` has ends as it does there, and any other as `crlf` says.
std::string WithLineEndsOf(std::string_view original, std::string_view text, bool crlf) {
  if (WithLineEnds(original, crlf) == original) return WithLineEnds(text, crlf);
  const auto old_lines = SplitLines(original);
  const auto new_lines = SplitLines(text);
  const auto [head, tail] = CommonLines(old_lines, new_lines);
  std::unordered_map<std::string_view, std::vector<std::string_view>> ends_between;  // Last first.
  for (std::size_t i = old_lines.size() - tail; i-- > head;)
    ends_between[old_lines[i]].push_back(EndAfter(old_lines[i], original));
  std::string result;
  for (std::size_t i = 0; i < new_lines.size(); ++i) {
    const std::size_t from_end = new_lines.size() - i;
    std::string_view end;
    if (i < head || from_end <= tail) {
      end = EndAfter(old_lines[i < head ? i : old_lines.size() - from_end], original);
    } else if (auto& ends = ends_between[new_lines[i]]; !ends.empty()) {
      end = ends.back();
      ends.pop_back();
    }
    if (end.empty()) end = crlf ? "\r\n" : "\n";
    result.append(new_lines[i]).append(EndAfter(new_lines[i], text).empty() ? "" : end);
  }
  return result;
}

// In Shift JIS, GBK and Big5 a character's second byte may look like ASCII from @ on.
bool MayBeSecondByte(std::string_view content, std::size_t index) {
  return index > 0 && (content[index - 1] & 0x80) != 0 &&
         static_cast<unsigned char>(content[index]) >= '@';
}

}  // namespace

bool IsUtf16(std::string_view text) {
  return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
}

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
                           (at = Find(plain, wanted, plain_done)) != std::string::npos;) {
    const std::size_t start = Advance(content, done, at - plain_done);
    if (line_feed < start) line_feed = content.find('\n', start);
    replaced.content += content.substr(done, start - done);
    done = Advance(content, start, wanted.size());
    replaced.content += WithLineEndsOf(content.substr(start, done - start), new_text,
                                       IsCrlfAt(content, std::min(line_feed, last_line_feed)));
    if (replaced.count == 0) replaced.overlaps = Find(plain, wanted, at + 1) < at + wanted.size();
    if (MayBeSecondByte(content, start)) replaced.may_split_character = true;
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
  if (crlfs == 0) return Concat(mark, content);
  return Concat(mark, WithLineEndsOf(WithoutBom(original), content, 2 * crlfs > line_feeds));
}

Json StructuredPatch(std::string_view before, std::string_view after) {
  constexpr std::size_t kContextLines = 3;
  constexpr std::size_t kHunkLinesMax = 20'000;
  const auto old_lines = SplitLines(before);
  const auto new_lines = SplitLines(after);
  const auto [head, tail] = CommonLines(old_lines, new_lines);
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

}  // namespace modrail::environments
