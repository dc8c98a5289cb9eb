#pragma once

// Their inputs and structured results are those of Claude Code's tools of the same names.

#include "mods/web/web.hpp"

namespace modrail::mods::web {

Tool FetchTool(std::shared_ptr<const Setup> setup);
Tool SearchTool();

}  // namespace modrail::mods::web
