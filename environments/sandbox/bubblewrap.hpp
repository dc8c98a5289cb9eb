#pragma once

#include "environments/connection.hpp"
#include "environments/sandbox/covers.hpp"
#include "environments/sandbox/settings.hpp"

namespace modrail::environments {

// Tries bubblewrap with the flags that a sandbox has. The error names the cure.
Task<Result<void>> CheckBubblewrap(const SandboxSettings& settings);

// A sandbox with its executor in it, and the socket for its proxy.
struct Bubble {
  std::shared_ptr<Connection> connection;
  Descriptor proxy_socket;
};
Task<Result<Bubble>> StartBubble(const SandboxSettings& settings, const std::vector<Mount>& mounts,
                                 Hello hello);

}  // namespace modrail::environments
