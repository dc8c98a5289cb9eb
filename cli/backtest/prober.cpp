#include "cli/backtest/prober.hpp"

#include "cli/terminal/progress.hpp"
#include "modrail/base/async.hpp"
#include "modrail/persistence/sqlite_store.hpp"

namespace modrail::cli {

Prober::Prober(BacktestOptions options)
    : options_(std::move(options)), empty_log_(OpenSqliteStore(":memory:").value()) {}

Task<EventsOutcome> Prober::Try(std::string root, std::vector<PastEvent> before,
                                PastEvent event) const {
  before.push_back(std::move(event));
  co_return (co_await TryEvents(empty_log_, std::move(root), std::move(before), options_)).value();
}

Task<> Prober::ForEach(std::size_t count, std::function<Task<>(std::size_t)> work) const {
  ProgressBar bar(static_cast<std::int64_t>(count));
  std::size_t next = 0;
  std::int64_t done = 0;
  const auto take_turns = [&]() -> Task<> {
    while (next < count) {
      co_await work(next++);
      bar.Show(++done);
    }
  };
  std::vector<Task<>> workers;
  workers.reserve(options_.jobs);
  for (int job = 0; job < options_.jobs; ++job) workers.push_back(take_turns());
  co_await WhenAll(std::move(workers));
}

}  // namespace modrail::cli
