#include "mods/common/providers/images.hpp"

#include <absl/strings/escaping.h>

#include <numeric>

#include "modrail/base/text.hpp"

namespace modrail::mods {
namespace {

// Reads base64 in place, since every request looks at every image again.
class EncodedBytes {
 public:
  explicit EncodedBytes(std::string_view base64) : base64_(base64) {}

  // Fewer than `count` past the end, or where it is no base64.
  std::string At(std::size_t offset, std::size_t count) const {
    const std::string part(
        base64_.substr(std::min(offset / 3 * 4, base64_.size()), (count / 3 + 2) * 4));
    std::string bytes;
    if (!absl::Base64Unescape(part, &bytes) || bytes.size() < offset % 3) return "";
    return bytes.substr(offset % 3, count);
  }
  std::int64_t BigEndian(std::size_t offset, std::size_t count) const {
    return NumberOf(At(offset, count));
  }
  std::int64_t LittleEndian(std::size_t offset, std::size_t count) const {
    const std::string bytes = At(offset, count);
    return NumberOf({bytes.rbegin(), bytes.rend()});
  }

 private:
  static std::int64_t NumberOf(const std::string& bytes) {
    std::int64_t number = 0;
    for (const unsigned char byte : bytes) number = number << 8 | byte;
    return number;
  }

  std::string_view base64_;
};

ImageFacts InspectJpeg(const EncodedBytes& bytes) {
  constexpr int kSegmentsMax = 1000;
  std::size_t at = 2;
  for (int segment = 0; segment < kSegmentsMax && bytes.BigEndian(at, 1) == 0xFF; ++segment) {
    const std::int64_t marker = bytes.BigEndian(at + 1, 1);
    const bool is_table = marker == 0xC4 || marker == 0xC8 || marker == 0xCC;
    if ((marker & 0xF0) == 0xC0 && !is_table)
      return {"image/jpeg", bytes.BigEndian(at + 7, 2), bytes.BigEndian(at + 5, 2)};
    at += marker == 0xFF ? 1 : 2 + bytes.BigEndian(at + 2, 2);
  }
  return {"image/jpeg"};
}

ImageFacts InspectWebp(const EncodedBytes& bytes) {
  constexpr std::int64_t kFourteenBits = 0x3FFF;
  const std::string chunk = bytes.At(12, 4);
  if (chunk == "VP8X")
    return {"image/webp", 1 + bytes.LittleEndian(24, 3), 1 + bytes.LittleEndian(27, 3)};
  if (chunk == "VP8L") {
    const std::int64_t sides = bytes.LittleEndian(21, 4);
    return {"image/webp", 1 + (sides & kFourteenBits), 1 + (sides >> 14 & kFourteenBits)};
  }
  return {"image/webp", bytes.LittleEndian(26, 2) & kFourteenBits,
          bytes.LittleEndian(28, 2) & kFourteenBits};
}

// Empty if it may be sent.
std::string FlawOf(const Image& image, const ImageLimits& limits) {
  const std::optional<ImageFacts> facts = InspectImage(image);
  if (!facts) return "it is no PNG, JPEG, GIF or WebP";
  if (facts->media_type == kPdfMediaType && !limits.takes_pdf)
    return "the provider takes no PDF; Read the file again to get its text";
  if (image.data.size() > limits.base64_bytes_max) {
    return Concat("it has more than the ", limits.base64_bytes_max / 4 * 3,
                  " bytes that the provider takes; make a smaller copy");
  }
  if (std::max(facts->width, facts->height) <= limits.side_pixels_max) return "";
  return Concat("it has ", facts->width, " by ", facts->height, " pixels, and the provider takes ",
                limits.side_pixels_max, " on a side; scale or crop a copy");
}

}  // namespace

std::optional<ImageFacts> InspectImage(const Image& image) {
  const EncodedBytes bytes(image.data);
  const std::string start = bytes.At(0, 12);
  if (start.starts_with("\x89PNG"))
    return ImageFacts{"image/png", bytes.BigEndian(16, 4), bytes.BigEndian(20, 4)};
  if (start.starts_with("%PDF-")) return ImageFacts{kPdfMediaType};
  if (start.starts_with("GIF8"))
    return ImageFacts{"image/gif", bytes.LittleEndian(6, 2), bytes.LittleEndian(8, 2)};
  if (start.starts_with("\xFF\xD8")) return InspectJpeg(bytes);
  if (start.starts_with("RIFF") && start.ends_with("WEBP")) return InspectWebp(bytes);
  return std::nullopt;
}

std::string TrueMediaType(const Image& image) {
  const std::optional<ImageFacts> facts = InspectImage(image);
  return facts ? std::string(facts->media_type) : image.media_type;
}

std::vector<const Image*> ImagesOf(std::span<const Message> messages) {
  std::vector<const Image*> images;
  for (const Message& message : messages) {
    for (const Block& block : message.content) {
      images.push_back(std::get_if<Image>(&block));
      const auto* reply = std::get_if<ToolReply>(&block);
      for (const Content& part : reply != nullptr ? reply->content : std::span<const Content>())
        images.push_back(std::get_if<Image>(&part));
    }
  }
  std::erase(images, nullptr);
  return images;
}

std::optional<Omission> FindUnfitImages(std::span<const Message> messages,
                                        const ImageLimits& limits) {
  const std::vector<const Image*> images = ImagesOf(messages);
  Omission omission;
  std::size_t count_max = limits.count_max;
  for (std::size_t index = 0; index < images.size(); ++index) {
    const std::string flaw = FlawOf(*images[index], limits);
    if (omission.reason.empty()) omission.reason = flaw;
    if (!flaw.empty()) {
      if (flaw == omission.reason) omission.images.push_back(static_cast<std::int64_t>(index));
    } else if (const ImageFacts facts = *InspectImage(*images[index]);
               std::max(facts.width, facts.height) > limits.crowded_side_pixels_max) {
      count_max = limits.few_max;
    }
  }
  if (!omission.images.empty()) return omission;
  if (images.size() <= count_max) return std::nullopt;
  // Half go at once, since each such change costs the provider's cache.
  omission.images.resize(images.size() - count_max / 2);
  std::iota(omission.images.begin(), omission.images.end(), 0);
  omission.reason = Concat("the provider takes ", count_max,
                           " such images in a request; fetch it again if you need it");
  return omission;
}

}  // namespace modrail::mods
