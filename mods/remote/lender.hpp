#pragma once

// The script hosts can serve one opening after another, each with the module loaded afresh. A
// lender keeps their processes between openings.

#include "modrail/mods/mod_file.hpp"
#include "platform/rpc_peer.hpp"

namespace modrail::mods::remote {

using Listen = std::function<void(RpcPeer&, Json message)>;

struct Loan {
  std::shared_ptr<RpcPeer> connection;
  bool has_served = false;  // If so, a new process may succeed where this one fails.
  Json terms;               // For the host, in `initialize`.
  // Call it once. `is_quiet` says that the process has answered all that it was asked.
  std::function<void(bool is_quiet)> give_back;
};

class Lender {
 public:
  virtual ~Lender() = default;

  // Gives nothing if the opening is to start a process of its own. The arguments outlive the task.
  virtual Task<std::optional<Loan>> Lend(const ModFile& file, const SessionInfo& session,
                                         Listen listen, bool must_be_new) = 0;
};

// Makes the script mods among `mods` borrow their processes from `lender`.
void BorrowFrom(const std::shared_ptr<Lender>& lender, std::vector<Mod>& mods);

// Null unless the mod that is being loaded went through BorrowFrom. Ask once for each.
std::shared_ptr<Lender> TakeLender(const SessionInfo& session);

// Has the host drop all that an opening has left. Says whether it can serve another.
Task<bool> Release(std::shared_ptr<RpcPeer> connection);

}  // namespace modrail::mods::remote
