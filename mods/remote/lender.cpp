#include "mods/remote/lender.hpp"

namespace modrail::mods::remote {
namespace {

constexpr std::chrono::seconds kReleaseLimit{1};

struct LenderOfSession {
  std::shared_ptr<Lender> lender;
};

}  // namespace

void BorrowFrom(const std::shared_ptr<Lender>& lender, std::vector<Mod>& mods) {
  for (Mod& mod : mods) {
    if (!mod.load) continue;
    mod.load = [lender, load = std::move(mod.load)](const SessionInfo& session,
                                                    const Json& options) {
      session.Shared<LenderOfSession>()->lender = lender;
      return load(session, options);
    };
  }
}

std::shared_ptr<Lender> TakeLender(const SessionInfo& session) {
  return std::exchange(session.Shared<LenderOfSession>()->lender, nullptr);
}

Task<bool> Release(std::shared_ptr<RpcPeer> connection) {
  const Result<Json> answer = co_await connection->Ask("release", Json::object(), kReleaseLimit);
  co_return answer&& answer.value() == true;
}

}  // namespace modrail::mods::remote
