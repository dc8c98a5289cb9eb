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

// For a program that only turns its input into its output. The words that run it with no network,
// and with no files but the system's programs, libraries and fonts. Fails with kNotFound, and says
// which, if bubblewrap or the program is missing. Neither is taken from within `untrusted`.
Result<std::vector<std::string>> InIsolation(std::vector<std::string> words,
                                             const std::filesystem::path& untrusted);

}  // namespace modrail::environments
