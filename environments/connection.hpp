#pragma once

#include <filesystem>

#include "environments/protocol.hpp"
#include "platform/rpc_peer.hpp"

namespace modrail::environments {

// The runner's side of one executor's process. Dropping it kills that process.
class Connection {
 public:
  // Starts `command`, and greets the executor that it becomes. An error has what it printed.
  static Task<Result<std::shared_ptr<Connection>>> Open(Command command, Hello hello,
                                                        std::vector<int> more_descriptors = {});

  explicit Connection(std::shared_ptr<RpcPeer> peer) : peer_(std::move(peer)) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Fails with kNetwork if, and only if, the connection is lost. The task does not keep this alive.
  Task<Result<Json>> Send(std::string_view method, Envelope envelope) const;
  void Cancel(const Once& once) const;

  bool is_alive() const { return !peer_->ended() && !peer_->has_exited(); }
  const Greeting& greeting() const { return greeting_; }

 private:
  std::shared_ptr<RpcPeer> peer_;
  Greeting greeting_;
  std::shared_ptr<Job> heartbeat_;
};

// The executor's file: $MODRAIL_EXECUTOR, or else modrail-executor beside this program or on PATH.
Result<std::filesystem::path> FindExecutor();

// The program `name` on PATH, but never in `untrusted` or in a folder that PATH names relatively.
std::optional<std::filesystem::path> FindProgram(const std::string& name,
                                                 const std::filesystem::path& untrusted = {});

}  // namespace modrail::environments
