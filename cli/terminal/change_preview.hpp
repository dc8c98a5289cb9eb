#pragma once

// What a Write or an Edit would change, as the lines of a diff.

#include <optional>
#include <string>
#include <vector>

#include "modrail/base/json.hpp"
#include "modrail/base/result.hpp"

namespace modrail::cli {

struct PreviewLine {
  char mark;  // '+', '-', ' ' for context, or '@' for a remark.
  std::string text;
  std::size_t number = 0;  // In the file, if that is known.
};

// `file` is what the file holds now, if it was looked at. Without it, an Edit's two texts are
// compared, and all of a Write is new.
std::vector<PreviewLine> PreviewChange(const std::string& tool, const Json& input,
                                       const std::optional<Result<std::string>>& file);

struct ShownPreview {
  std::string text;  // Whole lines, safe to print.
  bool is_cut = false;
};

struct PreviewBounds {
  std::size_t lines_max = SIZE_MAX;
  std::size_t line_bytes_max = SIZE_MAX;
  bool is_styled = false;
};

// What is cut is counted in a last line.
ShownPreview ShowPreview(const std::vector<PreviewLine>& lines, const PreviewBounds& bounds);

}  // namespace modrail::cli
