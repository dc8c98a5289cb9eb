#pragma once

// A policy as JSON, so that the executor can apply it where the files are. It is never stored.

#include "rules/policy.hpp"

namespace modrail::rules {

Json FormOf(const Policy& policy);
Result<Policy> PolicyFrom(const Json& json);

}  // namespace modrail::rules
