#pragma once

// Changes to a file's text that keep its line ends and its byte-order mark. The model sees and
// writes neither.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "modrail/base/json.hpp"

namespace modrail::environments {

// Without their line ends. A last line counts whether or not it has one.
std::vector<std::string_view> SplitLines(std::string_view text);

// By its byte-order mark.
bool IsUtf16(std::string_view text);

struct Replacement {
  std::string content;
  std::size_t count = 0;
  bool overlaps = false;  // Whether the first match overlaps one that is not counted.
  // Whether a match may begin within a character, if the content has two bytes for some.
  bool may_split_character = false;
};

// Replaces each `old_text`, taking LF and CRLF for the same. Lines that are kept keep their ends,
// new ones end as the line of the match does, and all other bytes stay. It stops replacing once the
// result has passed `bytes_max`.
Replacement ReplaceText(std::string_view content, std::string_view old_text,
                        std::string_view new_text, std::size_t bytes_max);

// `content`, with the byte-order mark of `original`. If that has any CRLF, the lines that are kept
// keep their ends, and new ones get the prevailing end.
std::string InStyleOf(std::string_view original, std::string_view content);

// One hunk of {oldStart, oldLines, newStart, newLines, lines} that spans all differences, or none.
Json StructuredPatch(std::string_view before, std::string_view after);

}  // namespace modrail::environments
