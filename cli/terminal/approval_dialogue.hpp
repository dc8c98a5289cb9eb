#pragma once

#include "modrail/mods/approver.hpp"

namespace modrail::cli {

// Asks on the terminal until a line is one of the choices. The end of input is a no.
Task<mods::ApprovalChoice> AskForApproval(const mods::ApprovalQuestion& question);

}  // namespace modrail::cli
