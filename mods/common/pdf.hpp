#pragma once

// The pages of a PDF, through poppler's programs on this machine. Each is bounded in time and in
// memory, is given the document on its input, and inherits no variable. Unless the session is
// local it is isolated too, since an agent may have written the document to subvert it.

#include <string>
#include <vector>

#include "modrail/mod.hpp"

namespace modrail::mods {

// All three fail with kNotFound if poppler or what isolates it cannot be had. Pages count from 1.
Task<Result<int>> CountPdfPages(const SessionInfo& session, const std::string& pdf);
// One text for each page. A scanned page has none.
Task<Result<std::vector<std::string>>> PdfPageTexts(const SessionInfo& session,
                                                    const std::string& pdf, int first, int last);
Task<Result<Image>> PdfPagePicture(const SessionInfo& session, const std::string& pdf, int page);

}  // namespace modrail::mods
