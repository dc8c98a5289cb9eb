#pragma once

// What the executor can be started as. Each gives its exit status, and throws what stops it.

#include <filesystem>
#include <optional>

namespace modrail::environments {

// Serves one connection on its standard streams, and ends with it.
int ServeStandardStreams();

// As the first process of a sandbox: hands the proxy's listening socket out through descriptor 3,
// gives up the system calls that lead out, and then serves its standard streams.
int Confine(bool allows_unix_sockets);

// Joins its standard streams to the daemon of `folder`, which it starts if there is none. The
// daemon outlives it, until that is dismissed or has had nothing to do for a while.
int Attach(const std::filesystem::path& folder);

// As the first process of a container: reaps orphans. With a `folder`, it ends once that has been
// without a daemon for a while, so that a container which a crash has left behind stops.
int Idle(const std::optional<std::filesystem::path>& folder);

}  // namespace modrail::environments
