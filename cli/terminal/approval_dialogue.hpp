#pragma once

#include "modrail/mods/approver.hpp"

namespace modrail::cli {

// Asks on the terminal until a line is one of the choices. The end of input is a no. The
// choice's `save` adds to `saved` the rules that it has written.
Task<mods::ApprovalChoice> AskForApproval(const mods::ApprovalQuestion& question,
                                          std::vector<std::string>& saved);

}  // namespace modrail::cli
