#include "cli/backtest/junit.hpp"

#include <absl/strings/str_replace.h>

#include "modrail/base/text.hpp"
#include "platform/files.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

// XML has no way to write control characters, or the last two of the first plane.
std::string XmlAttribute(const std::string& text) {
  constexpr std::size_t kAttributeBytesMax = 2000;
  return absl::StrReplaceAll(OneLine(ValidUtf8(text), kAttributeBytesMax), {{"&", "&amp;"},
                                                                            {"<", "&lt;"},
                                                                            {">", "&gt;"},
                                                                            {"\"", "&quot;"},
                                                                            {"\xEF\xBF\xBE", "?"},
                                                                            {"\xEF\xBF\xBF", "?"}});
}

}  // namespace

Result<void> WriteJunit(const std::filesystem::path& file, const std::string& suite,
                        const std::vector<JunitCase>& cases) {
  const auto failures =
      std::ranges::count_if(cases, [](const JunitCase& each) { return each.failure.has_value(); });
  std::string text = Concat(R"(<?xml version="1.0" encoding="UTF-8"?>)", "\n<testsuites>\n",
                            R"(  <testsuite name=")", XmlAttribute(suite), R"(" tests=")",
                            cases.size(), R"(" failures=")", failures, R"(" errors="0">)", "\n");
  for (const JunitCase& each : cases) {
    text += Concat(R"(    <testcase classname=")", XmlAttribute(suite), R"(" name=")",
                   XmlAttribute(each.name));
    text += each.failure ? Concat(R"("><failure message=")", XmlAttribute(*each.failure),
                                  "\"/></testcase>\n")
                         : "\"/>\n";
  }
  return ReplaceFile(std::filesystem::absolute(file), text + "  </testsuite>\n</testsuites>\n", {});
}

}  // namespace modrail::cli
