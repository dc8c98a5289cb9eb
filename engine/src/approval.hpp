#pragma once

#include "engine/src/leg.hpp"

namespace modrail::engine {

// What was asked about the attempt at a call that `scope` names, if anything was. It stays owed
// whatever the mods now say.
const ApprovalRequested* OwedApproval(const kernel::Scope& scope);

// Gives the answer to `request`, whose key, digest and deadline it fills in: a recorded one, or
// that of a PermissionRequest handler. Without either it suspends the run, or waits where it
// cannot.
Task<ApprovalAnswered> AwaitApproval(kernel::Scope scope, ApprovalRequested request);

}  // namespace modrail::engine
