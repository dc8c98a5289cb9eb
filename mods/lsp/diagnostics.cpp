#include "mods/lsp/diagnostics.hpp"

#include <algorithm>

#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::mods::lsp {
namespace {

constexpr std::size_t kDiagnosticsOfAFileMax = 10;
constexpr std::size_t kDiagnosticsMax = 30;
constexpr std::size_t kDiagnosticBytesMax = 400;
constexpr std::int64_t kWarningSeverity = 2;  // An error has 1, and hints have more.

}  // namespace

std::vector<std::string> DiagnosticNews::Take(const std::string& path,
                                              const std::string& shown_path,
                                              const LanguageClient::OpenFile& file,
                                              std::span<const std::string> secrets) {
  std::multiset<std::string> before = std::exchange(told_[path], {});
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
  for (const Json& each : file.diagnostics()) {
    const std::int64_t severity = CountIn(each, "severity");
    if (severity > kWarningSeverity) continue;
    const bool warns = severity == kWarningSeverity;
    std::string text =
        Abbreviate(MaskSecrets(StringMember(each, "message"), secrets), kDiagnosticBytesMax);
    std::ranges::replace(text, '\n', ' ');
    text.insert(0, warns ? "warning: " : "error: ");
    told_[path].insert(text);
    if (before.extract(text)) continue;
    (warns ? warnings : errors)
        .push_back(Concat(shown_path, ":",
                          file.document.InWords(Member(Member(each, "range"), "start")), ": ",
                          text));
  }
  std::ranges::move(warnings, std::back_inserter(errors));
  return errors;
}

std::string NewsInWords(const std::vector<std::vector<std::string>>& by_file) {
  std::string text;
  std::size_t shown = 0;
  std::size_t all = 0;
  for (const std::vector<std::string>& lines : by_file) {
    all += lines.size();
    for (std::size_t i = 0;
         i < std::min(lines.size(), kDiagnosticsOfAFileMax) && shown < kDiagnosticsMax;
         ++i, ++shown)
      text += "\n" + lines[i];
  }
  if (all > shown) text += Concat("\n(and ", all - shown, " more)");
  return all == 0 ? "" : "A language server reports these new problems:" + text;
}

}  // namespace modrail::mods::lsp
