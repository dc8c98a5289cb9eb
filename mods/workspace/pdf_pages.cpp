#include "mods/workspace/pdf_pages.hpp"

#include <absl/strings/escaping.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "mods/common/pdf.hpp"

namespace modrail::mods::workspace {
namespace {

constexpr int kUsualPages = 10;
constexpr int kPagesMax = 20;
constexpr std::size_t kWholeDocumentBytesMax = 3'750'000;  // As for an image.
constexpr std::size_t kPagesTextBytesMax = 100'000;

struct PageRange {
  int first = 1;
  int last = kUsualPages;
};

PageRange RangeOf(const Json& input) {
  static const RE2 form(R"(\s*(\d{1,7})\s*(-?)\s*(\d{0,7})\s*)");
  const std::string& text = StringMember(input, "pages");
  PageRange range;
  if (text.empty()) return range;
  std::string dash;
  std::string last;
  const bool fits = RE2::FullMatch(text, form, &range.first, &dash, &last);
  range.last = last.empty() ? range.first + (dash.empty() ? 0 : kPagesMax - 1) : std::stoi(last);
  if (!fits || range.first < 1 || range.last < range.first || (dash.empty() && !last.empty()))
    throw std::invalid_argument(R"(pages must be like "3" or "1-5", counted from 1)");
  if (range.last - range.first >= kPagesMax)
    throw std::invalid_argument(Concat("a call reads ", kPagesMax, " pages at most"));
  return range;
}

// A provider that takes documents sees pictures too, so it gets one of each page. Any other gets
// one only where there is no text.
Task<Result<ToolResult>> ShowPages(const Host& host, const std::string& pdf, PageRange range,
                                   int total) {
  if (range.first > total)
    co_return Error{ErrorCode::kInvalidArgument, Concat("it ends at page ", total)};
  BOOST_OUTCOME_CO_TRY(const auto texts, co_await PdfPageTexts(host.session(), pdf, range.first,
                                                               std::min(range.last, total)));
  ToolResult result;
  std::size_t bytes = 0;
  int page = range.first;
  for (const std::string& whole : texts) {
    const std::string text = Abbreviate(MaskSecrets(whole, host.secrets()), kPagesTextBytesMax);
    bytes += text.size();
    if (bytes > kPagesTextBytesMax && page > range.first) break;
    result.content.emplace_back(Text{Concat("[Page ", page, " of ", total, "]\n", text)});
    if (text.empty() || host.abilities().reads_pdf) {
      BOOST_OUTCOME_CO_TRY(Image picture, co_await PdfPagePicture(host.session(), pdf, page));
      result.content.emplace_back(std::move(picture));
    }
    ++page;
  }
  if (page <= total)
    result.content.emplace_back(Text{
        Concat("(go on with pages \"", page, "-", std::min(page + kUsualPages - 1, total), "\")")});
  result.structured = {{"type", "parts"},
                       {"file", {{"count", page - range.first}}},
                       {"firstPage", range.first},
                       {"totalPages", total}};
  co_return result;
}

}  // namespace

void CheckPages(const Json& input) {
  if (StringMember(input, "file_path").ends_with(".pdf")) RangeOf(input);
}

Task<ToolResult> ShowPdf(const Host& host, const Json& input, Json handed) {
  Json& file = handed["file"];
  const std::string path = StringMember(file, "filePath");
  std::string pdf;
  absl::Base64Unescape(StringMember(file, "base64"), &pdf);
  const Result<int> total = co_await CountPdfPages(host.session(), pdf);
  const bool is_short =
      total ? total.value() <= kUsualPages : total.error().code == ErrorCode::kNotFound;
  if (host.abilities().reads_pdf && is_short && pdf.size() <= kWholeDocumentBytesMax &&
      StringMember(input, "pages").empty()) {
    ToolResult whole = ToolResult::Success("The whole of " + path);
    whole.content.emplace_back(Image{kPdfMediaType, StringMember(file, "base64")});
    whole.structured = std::move(handed);
    co_return whole;
  }
  Result<ToolResult> shown = total ? ToolResult() : Result<ToolResult>(total.error());
  if (total) shown = co_await ShowPages(host, pdf, RangeOf(input), total.value());
  if (!shown)
    co_return ToolResult::Failure(
        Concat("The PDF ", path, " cannot be shown: ", shown.error().message));
  file.erase("base64");
  shown.value().structured["file"].update(file);
  co_return std::move(shown).value();
}

}  // namespace modrail::mods::workspace
