#pragma once

// One question to a person about a call, and the rules that they give with a yes.

#include "modrail/mod.hpp"
#include "modrail/mods/approver.hpp"
#include "rules/policy.hpp"

namespace modrail::mods::permissions {

// Whether neither a hook's yes nor an earlier "always" will do.
bool NeedsPerson(const PermissionRequest& request);

// Whether it is the model's own question, or its plan.
bool IsForPerson(const Host& host, const PermissionRequest& request);
// Whether an "always" or a rule may answer such questions from now on.
bool MayBeSpared(const Host& host, const PermissionRequest& request);

// The entry of `updatedPermissions` that adds a person's allow rules.
Json UpdateOfPerson(const std::vector<std::string>& rules);
// If `update` is such an entry, it spares questions in the session's other agents too.
void ShareUpdate(const SessionInfo& session, const Json& update);

// Asks, and saves what is to be saved. It is the work of an effect, and records nothing itself.
Task<ApprovalChoice> PutQuestion(const ApprovalDialogue::Ask& approver, Host& host,
                                 const rules::Policy& policy, const PermissionRequest& request);

}  // namespace modrail::mods::permissions
