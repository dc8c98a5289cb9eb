#pragma once

#include "modrail/mods/configuration.hpp"
#include "mods/common/names.hpp"
#include "rules/policy.hpp"

namespace modrail::mods::permissions {

// Judges calls on tool.check, vetoes what deny rules forbid, and puts an ask that no mod beneath it
// answers to `approver`. The `saved` ones of the allow rules count as a person's answers, and not
// as settings, so a replay has them only where its run did.
Mod MakeMod(rules::Policy policy, std::vector<rules::Rule> saved, ApprovalDialogue::Ask approver);

// `policy` as the session has it by now: at its place, with the changes that hooks have made, and
// with the deny rules of the running slash command if those restrict files.
Task<rules::Policy> PolicyInForce(rules::Policy policy, Host& host);

}  // namespace modrail::mods::permissions
