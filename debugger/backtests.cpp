#include "debugger/backtests.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include "modrail/base/async.hpp"
#include "modrail/base/digest.hpp"

namespace modrail::debugger {
namespace {

constexpr std::size_t kBacktestsKeptMax = 16;
constexpr int kBacktestsAtWorkMax = 2;

}  // namespace

RunningBacktest::RunningBacktest(const Program& program, std::unique_ptr<RuleTrial> trial,
                                 std::size_t erasures)
    : trial_(std::move(trial)),
      erasures_(erasures),
      thread_([this, try_rules = program.try_rules] { Run(try_rules); }) {}

void RunningBacktest::Run(const std::function<Task<RuleReport>(RuleTrial&)>& try_rules) {
  try {
    asio::io_context loop(1);
    asio::co_spawn(loop, try_rules(*trial_), [&](std::exception_ptr failure, RuleReport report) {
      if (failure) std::rethrow_exception(std::move(failure));
      outcome_ = std::move(report);
    });
    loop.run();
  } catch (const ResultError& error) {
    outcome_ = Error{error.code(), error.what()};
  } catch (...) {
    outcome_ = Error{ErrorCode::kInternal, ExceptionMessage(std::current_exception())};
  }
  has_ended_ = true;
}

Result<std::string> Backtests::Start(const Program& program, std::unique_ptr<RuleTrial> trial,
                                     std::size_t erasures) {
  // A page that was closed or reloaded has not stopped its own.
  int at_work = 1;
  for (auto each = kept_.rbegin(); each != kept_.rend(); ++each) {
    RunningBacktest& backtest = *each->second;
    if (backtest.outcome() == nullptr && !backtest.trial().is_stopped &&
        ++at_work > kBacktestsAtWorkMax)
      backtest.Stop();
  }
  if (kept_.size() >= kBacktestsKeptMax) {
    const auto ended = std::ranges::find_if(
        kept_, [](const auto& each) { return each.second->outcome() != nullptr; });
    if (ended == kept_.end())
      return Error{ErrorCode::kBusy, "too many backtests have yet to stop; try again in a moment"};
    kept_.erase(ended);
  }
  return kept_
      .emplace_back(RandomToken(),
                    std::make_shared<RunningBacktest>(program, std::move(trial), erasures))
      .first;
}

Result<std::shared_ptr<RunningBacktest>> Backtests::Find(const std::string& id) const {
  for (const auto& [own_id, backtest] : kept_) {
    if (own_id == id) return backtest;
  }
  return Error{ErrorCode::kNotFound, "that backtest is no longer kept; run it again"};
}

}  // namespace modrail::debugger
