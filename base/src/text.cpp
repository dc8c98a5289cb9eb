#include "modrail/base/text.hpp"

#include "modrail/base/json.hpp"

namespace modrail {
namespace {

bool IsContinuationByte(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

}  // namespace

bool IsAscii(std::string_view text) {
  unsigned char bits = 0;
  for (const char byte : text) bits |= static_cast<unsigned char>(byte);
  return bits < 0x80;
}

std::string ValidUtf8(std::string text) {
  if (IsAscii(text)) return text;
  return Json::parse(DumpJson(std::move(text))).get<std::string>();
}

std::string_view Head(std::string_view text, std::size_t bytes_max) {
  if (text.size() <= bytes_max) return text;
  std::size_t end = bytes_max;
  while (end > 0 && bytes_max - end < 3 && IsContinuationByte(text[end])) --end;
  return text.substr(0, end);
}

std::string_view Tail(std::string_view text, std::size_t bytes_max) {
  if (text.size() <= bytes_max) return text;
  text.remove_prefix(text.size() - bytes_max);
  for (int i = 0; i < 3 && !text.empty() && IsContinuationByte(text.front()); ++i) {
    text.remove_prefix(1);
  }
  return text;
}

std::string Abbreviate(std::string_view text, std::size_t bytes_max) {
  if (text.size() <= bytes_max) return std::string(text);
  return std::string(Head(text, bytes_max)) + "…";
}

bool IsUtf8(std::string_view text) { return IsAscii(text) || ValidUtf8(std::string(text)) == text; }

std::string_view WithoutBom(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

}  // namespace modrail
