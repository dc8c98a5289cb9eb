#pragma once

#include "snapshots/history/steps.hpp"

namespace modrail::snapshots {

// For each line of `text`, which the file at `path` holds now, the step of the agent's that wrote
// it, or null. It blocks, and throws ResultError.
std::vector<const Step*> Blame(const Objects& objects, std::span<const Step> steps,
                               const std::string& path, std::string_view text);

}  // namespace modrail::snapshots
