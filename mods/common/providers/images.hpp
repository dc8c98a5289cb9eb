#pragma once
// The images of a request, as far as providers care.

#include <optional>

#include "modrail/mod.hpp"

namespace modrail::mods {

struct ImageFacts {
  std::string_view media_type;  // By its bytes, whatever it was said to be.
  std::int64_t width = 0;
  std::int64_t height = 0;
};

// Reads only the header. Nothing unless it is that of a PNG, JPEG, GIF, WebP or PDF.
std::optional<ImageFacts> InspectImage(const Image& image);
// Providers refuse an image whose bytes are of another type than it is said to be.
std::string TrueMediaType(const Image& image);

// In the order in which an Omission counts them.
std::vector<const Image*> ImagesOf(std::span<const Message> messages);

struct ImageLimits {
  std::size_t base64_bytes_max;
  std::int64_t side_pixels_max;
  std::size_t count_max;
  // With more than `few_max` images, each side may have `crowded_side_pixels_max` only.
  std::size_t few_max;
  std::int64_t crowded_side_pixels_max;
  bool takes_pdf = false;
};

// The images that must go for the first limit that `messages` are past, if they are past any.
std::optional<Omission> FindUnfitImages(std::span<const Message> messages,
                                        const ImageLimits& limits);

}  // namespace modrail::mods
