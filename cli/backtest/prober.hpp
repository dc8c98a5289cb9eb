#pragma once

#include "modrail/engine/backtest.hpp"

namespace modrail::cli {

// Puts made-up histories to the candidates of a backtest. Its tasks throw ResultError.
class Prober {
 public:
  explicit Prober(BacktestOptions options);

  // What they say to `event`, when they have seen `before` and nothing else.
  Task<EventsOutcome> Try(std::string root, std::vector<PastEvent> before, PastEvent event) const;
  // Calls `work` with each number below `count`, several at once, and shows the progress.
  Task<> ForEach(std::size_t count, std::function<Task<>(std::size_t)> work) const;

 private:
  BacktestOptions options_;
  std::shared_ptr<EventStore> empty_log_;
};

}  // namespace modrail::cli
