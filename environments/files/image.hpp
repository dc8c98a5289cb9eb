#pragma once

// What the first bytes of an image tell.

#include <cstdint>
#include <optional>
#include <string_view>

namespace modrail::environments {

struct ImageSize {
  std::uint32_t width = 0;
  std::uint32_t height = 0;
};

// The media type of a PNG, JPEG, GIF or WebP image. Empty for anything else.
std::string_view ImageType(std::string_view content);

// In pixels. Nothing if it is no such image, or its header is broken.
std::optional<ImageSize> SizeOfImage(std::string_view content);

}  // namespace modrail::environments
