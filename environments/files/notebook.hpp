#pragma once

// Jupyter's notebooks, in version 4 of their format.

#include <optional>
#include <string>
#include <string_view>

#include "environments/files/file_call.hpp"

namespace modrail::environments {

// Read's result, in which `offset` and `limit` count cells. Nothing if `content` is no notebook.
std::optional<ToolResult> ShowNotebook(const FileCall& call, std::string_view content,
                                       Knowledge& knowledge);

struct EditedNotebook {
  std::string content;  // In the original's style, with its members in their order.
  Json facts;           // NotebookEdit's structured result, but for what concerns the file.
};

// `content` after the call of NotebookEdit that has `input`.
Result<EditedNotebook> EditNotebook(std::string_view content, const Json& input);

}  // namespace modrail::environments
