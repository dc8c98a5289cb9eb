#pragma once

// Reading what ExportSession wrote.

#include "engine/src/history/import/json_lines.hpp"

namespace modrail::engine {

bool BeginsExport(const Json& first_line);
// `lines` are those after `header`. Records that the log has are left out.
Task<Result<void>> ImportExported(EventStore& store, const Json& header, JsonLines& lines,
                                  ImportReport& report);

}  // namespace modrail::engine
