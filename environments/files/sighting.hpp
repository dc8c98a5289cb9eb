#pragma once

// What a caller of the file tools knows of a file, so that it does not write over changes that it
// has not seen.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "modrail/base/fields.hpp"

namespace modrail::environments {

// The content of a file when it was last read or written.
struct Sighting {
  std::string digest;
  // Set while content that has changed is read again in parts: the first line still to be read.
  std::optional<std::int64_t> unread_line;
  // The conversation's size when changed content was read. It stays the same until the model's next
  // reply, and so tells a Write that was sent together with the Read.
  std::optional<std::int64_t> read_at_tokens;
  MODRAIL_FIELDS(Sighting, digest, unread_line, read_at_tokens)
};

Sighting SightingOf(std::string_view content);

// What is known once the lines from `first` up to `next` were read. No `next` means the file's end.
Sighting AfterReading(const std::optional<Sighting>& before, std::string_view content,
                      std::int64_t first, std::optional<std::int64_t> next);

// What one call of a file tool goes by, and leaves behind.
struct Knowledge {
  std::optional<Sighting> sighting;
  // The model may know a file by other means, such as `cat`, but from no earlier than this.
  std::optional<std::int64_t> session_start_ms;

  bool is_on_its_way = false;  // The model has asked for `sighting`, but not been shown it yet.

  // Why `content`, which the file at `path` holds, may have changes that the caller has not seen.
  std::optional<std::string> WhyStale(const std::filesystem::path& path,
                                      std::string_view content) const;

  MODRAIL_FIELDS(Knowledge, sighting, session_start_ms, is_on_its_way)
};

}  // namespace modrail::environments
