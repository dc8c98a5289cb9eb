#include "cli/terminal/change_preview.hpp"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <span>

#include "cli/terminal/style.hpp"
#include "environments/files/file_call.hpp"
#include "environments/files/text_after_call.hpp"
#include "environments/files/text_edit.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "snapshots/git/texts.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kPreviewContextLines = 3;

std::vector<PreviewLine> CompareLines(std::string_view before, std::string_view after) {
  const auto old_lines = environments::SplitLines(before);
  const auto new_lines = environments::SplitLines(after);
  const auto origins = snapshots::LineOrigins(before, after, /*ignores_line_ends=*/false);
  std::vector<PreviewLine> lines;
  std::size_t old_index = 0;
  std::size_t new_index = 0;
  for (std::size_t kept = 0; kept <= origins.size(); ++kept) {
    const bool is_end = kept == origins.size();
    if (!is_end && !origins[kept]) continue;
    for (; old_index < (is_end ? old_lines.size() : *origins[kept]); ++old_index)
      lines.push_back({'-', std::string(old_lines[old_index]), old_index + 1});
    for (; new_index < kept; ++new_index)
      lines.push_back({'+', std::string(new_lines[new_index]), new_index + 1});
    if (!is_end) lines.push_back({' ', std::string(new_lines[kept]), kept + 1});
    ++old_index;
    ++new_index;
  }
  return lines;
}

std::vector<PreviewLine> NearChanges(std::vector<PreviewLine> lines) {
  const auto is_near = [&](std::size_t index) {
    const std::size_t first = index - std::min(index, kPreviewContextLines);
    const std::size_t end = std::min(lines.size(), index + kPreviewContextLines + 1);
    return std::ranges::any_of(std::span(lines).subspan(first, end - first),
                               [](const PreviewLine& line) { return line.mark != ' '; });
  };
  std::vector<PreviewLine> near;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    if (!is_near(index)) continue;
    if (!near.empty() && !is_near(index - 1)) near.push_back({'@', "..."});
    near.push_back(lines[index]);
  }
  return near.empty() ? std::vector<PreviewLine>{{'@', "(no line changes)"}} : near;
}

std::vector<PreviewLine> UnderRemark(std::string remark, std::vector<PreviewLine> lines) {
  if (!remark.empty()) lines.insert(lines.begin(), {'@', std::move(remark)});
  return lines;
}

// A row shows no line's end, so lines that differ only there would look alike.
std::string RemarkOnLineEnds(std::string_view before, std::string_view after) {
  if (before.empty() || after.empty()) return "";
  const auto has_crlf = [](std::string_view text) {
    return text.find("\r\n") != std::string_view::npos;
  };
  if (has_crlf(before) != has_crlf(after))
    return has_crlf(after) ? "(lines get CRLF ends)" : "(lines lose their CRLF ends)";
  if (before.ends_with('\n') == after.ends_with('\n')) return "";
  return after.ends_with('\n') ? "(the last line gets a line break)"
                               : "(the last line loses its line break)";
}

std::vector<PreviewLine> CompareFiles(std::string_view before, std::string_view after) {
  return UnderRemark(RemarkOnLineEnds(before, after),
                     NearChanges(CompareLines(WithoutBom(before), WithoutBom(after))));
}

std::vector<PreviewLine> PreviewWrite(const std::string& content,
                                      const std::optional<Result<std::string>>& file) {
  if (file && *file && file->value().find('\0') == std::string::npos) {
    const std::string& before = file->value();
    return CompareFiles(before, environments::InStyleOf(before, content));
  }
  const bool is_new = file && !*file && file->error().code == ErrorCode::kNotFound;
  return UnderRemark(is_new ? "(a new file)" : "(in the place of all that it may hold)",
                     CompareLines("", content));
}

std::vector<PreviewLine> PreviewEdit(const Json& input,
                                     const std::optional<Result<std::string>>& file) {
  const std::string& old_text = StringMember(input, "old_string");
  const std::string& new_text = StringMember(input, "new_string");
  const bool is_everywhere = Member(input, "replace_all") == true;
  if (const auto after = file && *file ? environments::TextAfterCall("Edit", input, file->value(),
                                                                     environments::kFileBytesMax)
                                       : std::nullopt) {
    return UnderRemark(
        is_everywhere ? Concat("(everywhere in the file: ", after->replacements, " now)") : "",
        CompareFiles(file->value(), after->text));
  }
  std::vector<PreviewLine> lines = CompareLines(old_text, new_text);
  for (PreviewLine& line : lines) line.number = 0;
  return UnderRemark(is_everywhere ? "(everywhere in the file)" : "", std::move(lines));
}

std::string PreviewRow(const PreviewLine& line, const PreviewBounds& bounds) {
  const std::string text = Printable(Abbreviate(ValidUtf8(line.text), bounds.line_bytes_max));
  const std::string number = line.number == 0 ? "" : absl::StrFormat("%4d ", line.number);
  const std::string row =
      line.mark == '@' ? text : Concat(number, std::string(1, line.mark), " ", text);
  const Style style = line.mark == '+'   ? Style::kGreen
                      : line.mark == '-' ? Style::kRed
                                         : Style::kDim;
  return Concat("    ", bounds.is_styled ? Styled(style, row) : row, "\n");
}

}  // namespace

std::vector<PreviewLine> PreviewChange(const std::string& tool, const Json& input,
                                       const std::optional<Result<std::string>>& file) {
  return tool == "Write" ? PreviewWrite(StringMember(input, "content"), file)
                         : PreviewEdit(input, file);
}

ShownPreview ShowPreview(const std::vector<PreviewLine>& lines, const PreviewBounds& bounds) {
  const std::size_t count = std::min(lines.size(), bounds.lines_max);
  ShownPreview shown{.is_cut = count < lines.size()};
  for (const PreviewLine& line : std::span(lines).first(count)) {
    shown.text += PreviewRow(line, bounds);
    if (line.text.size() > bounds.line_bytes_max) shown.is_cut = true;
  }
  if (const auto rest = std::span(lines).subspan(count); !rest.empty()) {
    shown.text +=
        Concat("    ... and more: ", std::ranges::count(rest, '+', &PreviewLine::mark), " added, ",
               std::ranges::count(rest, '-', &PreviewLine::mark), " removed\n");
  }
  return shown;
}

}  // namespace modrail::cli
