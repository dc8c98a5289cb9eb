#include "mods/web/charset.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <iconv.h>

#include <array>
#include <map>
#include <optional>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::mods::web {
namespace {

constexpr std::size_t kDeclarationBytesMax = 4096;

// Empty if nothing says.
std::string DeclaredCharset(const std::string& bytes, const std::string& content_type) {
  static const RE2 in_header(R"((?i)charset\s*=\s*["']?([\w:.-]+))", RE2::Latin1);
  static const RE2 in_page(
      R"((?i)<(?:meta\s[^>]*charset|\?xml\s[^>]*encoding)\s*=\s*["']?([\w:.-]+))", RE2::Latin1);
  if (bytes.starts_with("\xEF\xBB\xBF")) return "utf-8";
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return "utf-16";
  std::string name;
  if (RE2::PartialMatch(content_type, in_header, &name)) return absl::AsciiStrToLower(name);
  RE2::PartialMatch(bytes.substr(0, kDeclarationBytesMax), in_page, &name);
  absl::AsciiStrToLower(&name);
  return name.starts_with("utf-16") ? "utf-8" : name;  // It has just been read as ASCII.
}

// Browsers take these names for larger sets than iconv does, and pages rely on that.
std::string AsBrowsersMeanIt(const std::string& name) {
  static const std::map<std::string, std::string> larger{
      {"iso-8859-1", "cp1252"}, {"latin1", "cp1252"}, {"us-ascii", "cp1252"},
      {"gb2312", "gb18030"},    {"gbk", "gb18030"},   {"shift_jis", "cp932"},
      {"x-sjis", "cp932"},      {"euc-kr", "cp949"},  {"ks_c_5601-1987", "cp949"}};
  return larger.contains(name) ? larger.at(name) : name;
}

// Nothing if the encoding is not known.
std::optional<std::string> Converted(std::string bytes, const std::string& charset) {
  iconv_t converter = iconv_open("UTF-8", charset.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  const absl::Cleanup close = [converter] { iconv_close(converter); };
  std::string text;
  std::array<char, 4096> buffer{};
  char* next = bytes.data();
  for (std::size_t left = bytes.size(); left > 0;) {
    char* end = buffer.data();
    std::size_t room = buffer.size();
    const bool is_stuck =
        iconv(converter, &next, &left, &end, &room) == static_cast<std::size_t>(-1) &&
        errno != E2BIG;
    text.append(buffer.data(), end);
    if (!is_stuck || left == 0) continue;
    text += "\uFFFD";
    ++next;
    --left;
  }
  return text;
}

}  // namespace

std::string DecodeText(const std::string& bytes, const std::string& content_type) {
  const std::string charset = DeclaredCharset(bytes, content_type);
  const bool is_utf8 = charset == "utf-8" || charset == "utf8";
  auto text =
      is_utf8 || charset.empty() ? std::nullopt : Converted(bytes, AsBrowsersMeanIt(charset));
  if (!text && !is_utf8 && !IsUtf8(bytes)) text = Converted(bytes, "cp1252");
  return ValidUtf8(std::string(WithoutBom(text ? *text : bytes)));
}

}  // namespace modrail::mods::web
