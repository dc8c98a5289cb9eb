#pragma once

#include <thread>

#include "debugger/routes.hpp"

namespace modrail::debugger {

// A trial of typed rules on a thread of its own, so that other requests are answered meanwhile.
// Dropping it stops the trial, and waits for the session that is being tested.
class RunningBacktest {
 public:
  // `erasures` is how many the log has had.
  RunningBacktest(const Program& program, std::unique_ptr<RuleTrial> trial, std::size_t erasures);
  RunningBacktest(const RunningBacktest&) = delete;
  RunningBacktest& operator=(const RunningBacktest&) = delete;
  ~RunningBacktest() { Stop(); }

  void Stop() { trial_->is_stopped = true; }

  const RuleTrial& trial() const { return *trial_; }
  std::size_t erasures() const { return erasures_; }
  // Null while it runs.
  const Result<RuleReport>* outcome() const { return has_ended_ ? &outcome_ : nullptr; }

 private:
  void Run(const std::function<Task<RuleReport>(RuleTrial&)>& try_rules);

  std::unique_ptr<RuleTrial> trial_;
  std::size_t erasures_;
  Result<RuleReport> outcome_ = Error{ErrorCode::kInternal, "the backtest was left unfinished"};
  std::atomic<bool> has_ended_ = false;
  std::jthread thread_;
};

// The latest backtests, by their ids.
class Backtests {
 public:
  // Gives its id. Of those that still run, all but the latest few are stopped. Fails with kBusy if
  // too many have yet to end.
  Result<std::string> Start(const Program& program, std::unique_ptr<RuleTrial> trial,
                            std::size_t erasures);
  // Fails with kNotFound if it is no longer kept.
  Result<std::shared_ptr<RunningBacktest>> Find(const std::string& id) const;

 private:
  std::vector<std::pair<std::string, std::shared_ptr<RunningBacktest>>> kept_;  // The oldest first.
};

}  // namespace modrail::debugger
