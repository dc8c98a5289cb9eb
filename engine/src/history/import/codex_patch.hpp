#pragma once

#include "engine/src/history/import/transcript.hpp"

namespace modrail::engine {

// Codex's changes to files, as calls of Write and Edit without ids: one for each path, as seen from
// `folder`. A file that goes, or moves away, is a Write of nothing with `deletes: true`. An Edit of
// several places has them joined in `old_string` and `new_string`, and apart in `edits`.

// From the text of a patch. Nothing if it names no file.
std::vector<ToolUse> CallsOfPatch(std::string_view patch, const std::string& folder);
// From the `changes` of an event.
std::vector<ToolUse> CallsOfChanges(const Json& changes, const std::string& folder);

}  // namespace modrail::engine
