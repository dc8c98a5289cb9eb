#pragma once

// A call that needs approval, in words.

#include "cli/terminal/change_preview.hpp"
#include "modrail/mods/approver.hpp"

namespace modrail::cli {

// Who wants what, with every field of the input, and who asks. Only a diff is ever cut.
ShownPreview ShowQuestion(const mods::ApprovalQuestion& question, const PreviewBounds& bounds);

}  // namespace modrail::cli
