#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>

#include "environments/files/file_call.hpp"
#include "environments/files/image.hpp"
#include "environments/files/notebook.hpp"
#include "environments/files/text_edit.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::environments {
namespace {

constexpr std::size_t kDefaultLines = 2000;
constexpr std::size_t kReadBytesMax = 100'000;
constexpr std::size_t kPdfBytesMax = 32 * 1024 * 1024;
constexpr std::size_t kImageBytesMax = 3'750'000;  // 5 MB in base64, which every provider takes.

ToolResult ShowImage(const std::string& path, const std::string& content, std::string_view type) {
  if (content.size() > kImageBytesMax) {
    return ToolResult::Failure(
        Concat(path, " is larger than the limit of ", kImageBytesMax, " bytes for an image"));
  }
  const Image image{std::string(type), absl::Base64Escape(content)};
  Json file{{"base64", image.data}, {"type", type}, {"originalSize", content.size()}};
  if (const auto size = SizeOfImage(content)) {
    file["dimensions"] = {{"originalWidth", size->width},
                          {"originalHeight", size->height},
                          {"displayWidth", size->width},
                          {"displayHeight", size->height}};
  }
  return {.content = {image}, .structured = {{"type", "image"}, {"file", std::move(file)}}};
}

// The runner makes the pages of it.
ToolResult HandOverPdf(const std::string& path, const std::string& content) {
  if (content.size() > kPdfBytesMax)
    return ToolResult::Failure(
        Concat(path, " is larger than the limit of ", kPdfBytesMax, " bytes for a PDF"));
  return {.structured = {{"type", "pdf"},
                         {"file",
                          {{"filePath", path},
                           {"base64", absl::Base64Escape(content)},
                           {"originalSize", content.size()}}}}};
}

ToolResult ShowLines(const FileCall& call, const std::string& path, std::string_view content,
                     Knowledge& knowledge) {
  const auto lines = SplitLines(WithoutBom(content));
  const std::size_t first = std::max<std::size_t>(call.CountAt("offset", 1), 1);
  const std::size_t last = std::min(first - 1 + call.CountAt("limit", kDefaultLines), lines.size());
  std::string numbered;
  std::string plain;
  std::size_t number = first;
  bool has_cut_lines = false;
  for (; number <= last && numbered.size() < kReadBytesMax; ++number) {
    std::string line(lines[number - 1]);
    if (line.size() > kReadLineBytesMax) {
      // A secret in it is masked first, since a part could not be.
      line = Abbreviate(MaskSecrets(std::move(line), call.secrets), kReadLineBytesMax);
      has_cut_lines = true;
    }
    numbered += absl::StrFormat("%6d\t%s\n", number, line);
    plain.append(number == first ? "" : "\n").append(line);
  }
  knowledge.sighting =
      AfterReading(knowledge.sighting, content, static_cast<std::int64_t>(first),
                   number <= lines.size() ? std::optional<std::int64_t>(number) : std::nullopt);
  if (has_cut_lines) numbered += Concat("(lines are cut after ", kReadLineBytesMax, " bytes)\n");
  if (!IsUtf8(plain)) numbered += "(the file is not UTF-8; \uFFFD stands for other bytes)\n";
  if (number == first) {
    numbered = lines.empty() ? "(the file is empty)"
                             : Concat("(the file ends at line ", lines.size(), ")");
  } else if (number <= lines.size()) {
    numbered += Concat("(the file has ", lines.size(), " lines; go on with offset ", number, ")");
  }
  return ToolResult::Success(std::move(numbered), {{"type", "text"},
                                                   {"file",
                                                    {{"filePath", path},
                                                     {"content", std::move(plain)},
                                                     {"numLines", number - first},
                                                     {"startLine", first},
                                                     {"totalLines", lines.size()}}}});
}

}  // namespace

Result<ToolResult> ReadForModel(const FileCall& call, Knowledge& knowledge) {
  const std::string path = call.PathAt("file_path");
  BOOST_OUTCOME_TRY(const std::string content, ReadFile(path, kFileBytesMax, call.log_files));
  // Of what is no text there is no more to read, and a Write must not be refused for ever.
  const std::optional<Sighting> earlier = std::exchange(knowledge.sighting, SightingOf(content));
  if (const auto type = ImageType(content); !type.empty()) return ShowImage(path, content, type);
  if (content.starts_with("%PDF-")) return HandOverPdf(path, content);
  if (content.find('\0') != std::string::npos || IsUtf16(content)) {
    return ToolResult::Failure(path + " is binary, or UTF-16; Read shows UTF-8 text and images");
  }
  knowledge.sighting = earlier;
  // One that is damaged is shown as the text that it is, so that it can be mended.
  if (auto cells = path.ends_with(".ipynb") ? ShowNotebook(call, content, knowledge) : std::nullopt)
    return std::move(*cells);
  return ShowLines(call, path, content, knowledge);
}

}  // namespace modrail::environments
