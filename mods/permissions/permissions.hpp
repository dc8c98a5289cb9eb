#pragma once

#include "modrail/mods/configuration.hpp"
#include "mods/common/names.hpp"
#include "rules/policy.hpp"

namespace modrail::mods::permissions {

// Judges calls on tool.check, vetoes what deny rules forbid, and puts an ask that no mod beneath it
// answers to `approver`.
Mod MakeMod(rules::Policy policy, Approver approver);

// `policy`, with the deny rules of the running slash command if those restrict reading.
Task<rules::Policy> WithCommandLimits(rules::Policy policy, Host& host);

}  // namespace modrail::mods::permissions
