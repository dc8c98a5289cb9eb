#pragma once

#include "environments/environment.hpp"
#include "platform/rpc_peer.hpp"

namespace modrail::environments {

// As RpcPeer::Start, for a program in `environment`. If it cannot be started, the peer ends.
Result<std::shared_ptr<RpcPeer>> StartPeerIn(const asio::any_io_executor& executor,
                                             std::shared_ptr<Environment> environment,
                                             Launch launch, RpcPeer::Protocol protocol);

}  // namespace modrail::environments
