#include "environments/files/image.hpp"

namespace modrail::environments {
namespace {

// These two give 0 past the end.
std::uint32_t BigEndianAt(std::string_view bytes, std::size_t start, std::size_t count) {
  std::uint32_t number = 0;
  for (std::size_t i = 0; i < count && start + count <= bytes.size(); ++i)
    number = number << 8U | static_cast<unsigned char>(bytes[start + i]);
  return number;
}

std::uint32_t LittleEndianAt(std::string_view bytes, std::size_t start, std::size_t count) {
  std::uint32_t number = 0;
  for (std::size_t i = count; i > 0 && start + count <= bytes.size(); --i)
    number = number << 8U | static_cast<unsigned char>(bytes[start + i - 1]);
  return number;
}

// It is in the segment that starts the frame.
ImageSize SizeOfJpeg(std::string_view bytes) {
  for (std::size_t at = 2; BigEndianAt(bytes, at, 1) == 0xFF;) {
    const std::uint32_t marker = BigEndianAt(bytes, at + 1, 1);
    if ((marker & 0xF0U) == 0xC0 && marker != 0xC4 && marker != 0xC8 && marker != 0xCC)
      return {BigEndianAt(bytes, at + 7, 2), BigEndianAt(bytes, at + 5, 2)};
    at += marker == 0xFF ? 1 : 2 + BigEndianAt(bytes, at + 2, 2);
  }
  return {};
}

ImageSize SizeOfWebp(std::string_view bytes) {
  constexpr std::uint32_t kFourteenBits = 0x3FFF;
  const std::string_view chunk = bytes.substr(12, 4);
  if (chunk == "VP8X") return {LittleEndianAt(bytes, 24, 3) + 1, LittleEndianAt(bytes, 27, 3) + 1};
  if (chunk == "VP8 ")
    return {LittleEndianAt(bytes, 26, 2) & kFourteenBits,
            LittleEndianAt(bytes, 28, 2) & kFourteenBits};
  if (chunk != "VP8L") return {};
  const std::uint32_t both = LittleEndianAt(bytes, 21, 4);
  return {(both & kFourteenBits) + 1, (both >> 14U & kFourteenBits) + 1};
}

}  // namespace

std::string_view ImageType(std::string_view content) {
  if (content.starts_with("\x89PNG\r\n")) return "image/png";
  if (content.starts_with("\xFF\xD8\xFF")) return "image/jpeg";
  if (content.starts_with("GIF87a") || content.starts_with("GIF89a")) return "image/gif";
  if (content.starts_with("RIFF") && content.size() > 12 && content.substr(8, 4) == "WEBP")
    return "image/webp";
  return {};
}

std::optional<ImageSize> SizeOfImage(std::string_view content) {
  const std::string_view type = ImageType(content);
  ImageSize size;
  if (type == "image/png" && content.size() > 16 && content.substr(12, 4) == "IHDR")
    size = {BigEndianAt(content, 16, 4), BigEndianAt(content, 20, 4)};
  if (type == "image/gif") size = {LittleEndianAt(content, 6, 2), LittleEndianAt(content, 8, 2)};
  if (type == "image/jpeg") size = SizeOfJpeg(content);
  if (type == "image/webp") size = SizeOfWebp(content);
  return size.width > 0 && size.height > 0 ? std::optional(size) : std::nullopt;
}

}  // namespace modrail::environments
