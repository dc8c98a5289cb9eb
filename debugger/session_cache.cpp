#include "debugger/session_cache.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>

#include "modrail/base/clock.hpp"

namespace modrail::debugger {
namespace {

constexpr std::chrono::seconds kErasureLookInterval{3};

}  // namespace

Task<Result<std::size_t>> SessionCache::DropIfErased(EventStore& store) {
  BOOST_OUTCOME_CO_TRY(const auto receipts, co_await store.ReadReceipts());
  if (contents_ && contents_->erasures != receipts.size()) contents_.reset();
  co_return receipts.size();
}

Task<> SessionCache::Watch(std::weak_ptr<SessionCache> cache, std::weak_ptr<EventStore> store) {
  const std::shared_ptr<Clock> clock = Clock::System();
  while (true) {
    co_await clock->Sleep(kErasureLookInterval);
    const auto self = cache.lock();
    const auto log = store.lock();
    if (!self || !log) co_return;
    if (self->contents_ && !co_await self->DropIfErased(*log)) self->contents_.reset();
  }
}

Task<Result<std::shared_ptr<SessionCache::Contents>>> SessionCache::Open(const Context& context) {
  if (!std::exchange(is_watching_, true)) {
    boost::asio::co_spawn(co_await boost::asio::this_coro::executor,
                          Watch(weak_from_this(), context.store), boost::asio::detached);
  }
  BOOST_OUTCOME_CO_TRY(const std::size_t erasures, co_await DropIfErased(*context.store));
  if (!contents_)
    contents_ = std::make_shared<Contents>(Contents{erasures, Catalogue(context.own_prices)});
  co_return contents_;
}

}  // namespace modrail::debugger
