#pragma once

// Changes to a file's text that keep its line ends and its byte-order mark. The model sees and
// writes neither.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "modrail/base/json.hpp"

namespace modrail::mods::workspace {

// Without their line ends. A last line counts whether or not it has one.
std::vector<std::string_view> SplitLines(std::string_view text);

struct Replacement {
  std::string content;
  std::size_t count = 0;
};

// Replaces each `old_text`, taking LF and CRLF for the same. New lines end as the line of the
// match does; all other bytes stay. It stops replacing once the result has passed `bytes_max`.
Replacement ReplaceText(std::string_view content, std::string_view old_text,
                        std::string_view new_text, std::size_t bytes_max);

// `content`, with the byte-order mark and the prevailing line ends of `original`.
std::string InStyleOf(std::string_view original, std::string_view content);

// One hunk of {oldStart, oldLines, newStart, newLines, lines} that spans all differences, or none.
Json StructuredPatch(std::string_view before, std::string_view after);

}  // namespace modrail::mods::workspace
