#pragma once

#include "modrail/mods/mod_file.hpp"
#include "platform/rpc_peer.hpp"

namespace modrail::mods::remote {

// How to start the mod's process. It blocks, since it may have to put the script hosts in the
// cache.
Result<Command> CommandFor(const ModFile& file, const SessionInfo& session);
std::filesystem::path DirectoryFor(const ModFile& file, const SessionInfo& session);

// The same for the process that runs a file of a mod's tests.
Result<std::vector<std::string>> ArgumentsForTests(const std::filesystem::path& cache);

// Whether it runs in one of modrail's own hosts, and is no program that speaks for itself.
bool IsScript(const ModFile& file);

// How a mod's process talks. Its prints go to this process's stderr, and a message that cannot be
// read ends it. `listen` is given its requests and notifications.
RpcPeer::Protocol ModProtocol(std::function<void(RpcPeer&, Json)> listen);

}  // namespace modrail::mods::remote
