
#include "mods/remote/proxy.hpp"

namespace modrail::mods::remote {
namespace {

void RegisterHandlers(const std::shared_ptr<Proxy>& proxy, const std::shared_ptr<void>& owner,
                      OnFailure on_failure, Registrar& on, const Json&) {
  on.Keep(owner);
  on.ForgetStateAtClear();
  on.Event<SessionOpen>(std::bind_front(&Proxy::Open, proxy));
  if (proxy->selections().empty())
    on.Declare({.description = "its register function", .flaw = "adds no handler"});
  for (std::size_t index = 0; const Selection& selection : proxy->selections()) {
    const auto handle = std::bind_front(&Proxy::Handle, proxy, index++);
    on.Declare(selection.AsListener());
    if (selection.pattern().empty()) continue;
    auto registration = on.Pattern(selection.pattern(), selection.BusMatcher(), handle);
    if (selection.catches()) registration.Catch(handle);
    registration.IfItFails(on_failure);
  }
}

}  // namespace

Task<Result<RegisterFunction>> Load(ModFile file, SessionInfo session, Json options) {
  const auto proxy = std::make_shared<Proxy>(co_await asio::this_coro::executor, file,
                                             std::move(session), std::move(options));
  const std::shared_ptr<void> owner(nullptr, [proxy](void*) { proxy->Close(); });
  BOOST_OUTCOME_CO_TRY(co_await proxy->Start());
  for (const Selection& selection : proxy->selections()) {
    if (file.on_handler) file.on_handler(selection.note());
  }
  co_return RegisterFunction(std::bind_front(
      RegisterHandlers, proxy, owner, file.fail_closed ? OnFailure::kBlock : proxy->on_failure()));
}

}  // namespace modrail::mods::remote
