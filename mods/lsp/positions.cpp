#include "mods/lsp/positions.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <filesystem>

#include "modrail/base/text.hpp"

namespace modrail::mods::lsp {
namespace {

// Those of the character that begins with `byte`; none for a byte within one.
int Utf16UnitsAt(unsigned char byte) {
  if (byte >= 0xF0) return 2;
  return (byte & 0xC0U) == 0x80 ? 0 : 1;
}

}  // namespace

std::string UriOf(const std::string& path) {
  std::string uri = "file://";
  for (const unsigned char byte : path) {
    const bool is_plain =
        absl::ascii_isalnum(byte) ||
        std::string_view("/-._~").find(static_cast<char>(byte)) != std::string::npos;
    uri += is_plain ? absl::StrFormat("%c", byte) : absl::StrFormat("%%%02X", byte);
  }
  return uri;
}

std::optional<std::string> PathOfUri(const std::string& uri) {
  if (!uri.starts_with("file:/")) return std::nullopt;
  std::string path;
  for (std::size_t i = uri.find('/', uri.starts_with("file://") ? 7 : 5); i < uri.size(); ++i) {
    const bool is_escape = uri[i] == '%' && i + 2 < uri.size() &&
                           absl::ascii_isxdigit(uri[i + 1]) && absl::ascii_isxdigit(uri[i + 2]);
    path += is_escape ? absl::HexStringToBytes(uri.substr(i + 1, 2))[0] : uri[i];
    if (is_escape) i += 2;
  }
  if (path.empty() || path.find('\0') != std::string::npos) return std::nullopt;
  return std::filesystem::path(path).lexically_normal();
}

std::int64_t CountIn(const Json& object, std::string_view key) {
  const Json& value = Member(object, key);
  return value.is_number() ? static_cast<std::int64_t>(std::clamp(value.get<double>(), 0.0, 1e12))
                           : 0;
}

Document::Document(std::string_view bytes) : text_(ValidUtf8(std::string(WithoutBom(bytes)))) {
  for (std::size_t at = text_.find('\n'); at != std::string::npos; at = text_.find('\n', at + 1))
    starts_.push_back(at + 1);
}

std::string_view Document::Line(std::int64_t index) const {
  if (index < 0 || index >= line_count()) return {};
  std::string_view line = std::string_view(text_).substr(starts_[index]);
  line = line.substr(0, line.find('\n'));
  return line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0));
}

Json Document::PositionOf(std::int64_t line, std::int64_t character) const {
  std::int64_t units = 0;
  for (const char byte : Line(line - 1)) {
    if (Utf16UnitsAt(byte) > 0 && --character <= 0) break;
    units += Utf16UnitsAt(byte);
  }
  return {{"line", line - 1}, {"character", units}};
}

std::string Document::InWords(const Json& position) const {
  const std::int64_t line = CountIn(position, "line");
  std::int64_t units = CountIn(position, "character");
  std::int64_t character = 1;
  for (const char byte : Line(line)) {
    if (units <= 0) break;
    units -= Utf16UnitsAt(byte);
    character += Utf16UnitsAt(byte) > 0 ? 1 : 0;
  }
  return Concat(line + 1, ":", character + std::max<std::int64_t>(units, 0));
}

}  // namespace modrail::mods::lsp
