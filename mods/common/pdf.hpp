#pragma once

// The pages of a PDF, through poppler's programs on this machine. Each is bounded in time and in
// memory, is given the document on its input, and inherits no variable.

#include <string>
#include <vector>

#include "modrail/mod.hpp"

namespace modrail::mods {

// All three fail with kNotFound if poppler is not installed. Pages count from 1.
Task<Result<int>> CountPdfPages(const std::string& pdf);
// One text for each page. A scanned page has none.
Task<Result<std::vector<std::string>>> PdfPageTexts(const std::string& pdf, int first, int last);
Task<Result<Image>> PdfPagePicture(const std::string& pdf, int page);

}  // namespace modrail::mods
