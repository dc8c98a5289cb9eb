#include "mods/common/pdf.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include <re2/re2.h>

#include "environments/sandbox/bubblewrap.hpp"
#include "modrail/base/text.hpp"
#include "mods/common/workplace.hpp"
#include "platform/process.hpp"

namespace modrail::mods {
namespace {

constexpr std::chrono::seconds kPopplerTimeMax{30};
constexpr std::uint64_t kPopplerMemoryBytesMax = std::uint64_t{1} << 30;
constexpr std::size_t kPopplerOutputBytesMax = 16 * 1024 * 1024;
constexpr int kPictureSidePixels = 1400;

Error CannotIsolate(const std::string& why) {
  return {ErrorCode::kNotFound,
          Concat("in this environment it takes poppler-utils, bubblewrap and user namespaces, on "
                 "the machine that runs modrail (",
                 why, ")")};
}

Task<Result<std::string>> RunPoppler(const SessionInfo& session, std::vector<std::string> words,
                                     const std::string& pdf) {
  const std::string program = words[0];
  const auto workplace = Workplace::Of(session);
  if (!workplace->is_local()) {
    const bool is_home = session.root == workplace->layout.home;
    auto isolated = environments::InIsolation(std::move(words), is_home ? "" : session.root);
    if (!isolated) co_return CannotIsolate(isolated.error().message);
    words = std::move(isolated).value();
  }
  auto ran = co_await RunProcess(
      {.arguments = std::move(words),
       .directory = "/",
       .inherits_environment = false,
       .data_bytes_max = kPopplerMemoryBytesMax},
      {.timeout = kPopplerTimeMax, .output_bytes_max = kPopplerOutputBytesMax, .input = pdf});
  constexpr int kNoSuchProgram = 127;
  if (!ran || ran.value().status == kNoSuchProgram) {
    co_return Error{ErrorCode::kNotFound,
                    Concat("it takes the program ", program,
                           " of the package poppler-utils, on the machine that runs modrail")};
  }
  ProcessResult& result = ran.value();
  if (result.timed_out || result.output_is_cut)
    co_return Error{ErrorCode::kTooLarge, "its pages are too large or too slow to read; try fewer"};
  if (result.status == 0) co_return std::move(result.output);
  absl::StripAsciiWhitespace(&result.side);
  if (result.side.starts_with("bwrap:"))
    co_return CannotIsolate(ValidUtf8(Abbreviate(result.side, 300)));
  co_return Error{
      ErrorCode::kInvalidArgument,
      Concat("it is damaged or needs a password (", ValidUtf8(Abbreviate(result.side, 300)), ")")};
}

}  // namespace

Task<Result<int>> CountPdfPages(const SessionInfo& session, const std::string& pdf) {
  // The last such line, since a title may hold one too.
  static const RE2 count(R"((?s).*\nPages: +(\d+)\n)", RE2::Latin1);
  std::vector<std::string> words{"pdfinfo", "-"};
  BOOST_OUTCOME_CO_TRY(const std::string facts,
                       co_await RunPoppler(session, std::move(words), pdf));
  int pages = 0;
  if (RE2::PartialMatch("\n" + facts, count, &pages) && pages > 0) co_return pages;
  co_return Error{ErrorCode::kInvalidArgument, "it has no pages"};
}

Task<Result<std::vector<std::string>>> PdfPageTexts(const SessionInfo& session,
                                                    const std::string& pdf, int first, int last) {
  std::vector<std::string> words{"pdftotext",   "-layout", "-enc",       "UTF-8", "-f",
                                 Concat(first), "-l",      Concat(last), "-",     "-"};
  BOOST_OUTCOME_CO_TRY(const std::string text, co_await RunPoppler(session, std::move(words), pdf));
  std::vector<std::string> pages = absl::StrSplit(ValidUtf8(text), '\f');
  pages.resize(last - first + 1);
  for (std::string& page : pages) absl::StripTrailingAsciiWhitespace(&page);
  co_return pages;
}

Task<Result<Image>> PdfPagePicture(const SessionInfo& session, const std::string& pdf, int page) {
  std::vector<std::string> words{
      "pdftoppm", "-jpeg",      "-singlefile", "-scale-to",  Concat(kPictureSidePixels),
      "-f",       Concat(page), "-l",          Concat(page), "-"};
  BOOST_OUTCOME_CO_TRY(const std::string bytes,
                       co_await RunPoppler(session, std::move(words), pdf));
  co_return Image{"image/jpeg", absl::Base64Escape(bytes)};
}

}  // namespace modrail::mods
