#pragma once

#include "environments/environment.hpp"
#include "environments/sandbox/settings.hpp"

namespace modrail::environments {

// This machine, contained by bubblewrap and seccomp. One sandbox serves all of a session's calls,
// so that they share its loopback, and it is made again when the files need other mounts.
std::shared_ptr<Environment> MakeSandbox(SandboxSettings settings);

}  // namespace modrail::environments
