#pragma once

#include <cstddef>
#include <vector>

#include "modrail/base/async.hpp"

namespace modrail::mods::mcp {

// Keeps the hooks on the servers' starts in one order, as a replay needs, while the servers start
// side by side. Each hook goes as far as `next` in its turn, and once all have, each ends in its
// turn. It must outlive its tasks.
class StartOrder {
 public:
  StartOrder(const asio::any_io_executor& executor, std::size_t servers)
      : stages_(servers), changed_(executor) {}

  // Runs `hooks` once those of the servers before have decided.
  Task<> Run(std::size_t index, Task<> hooks);
  // Says that the hooks have let this server start.
  void NotePassed(std::size_t index) { Advance(index, Stage::kPassed); }
  // Waits until the hooks of this server may be told how its start went.
  Task<> AwaitTurnToAnswer(std::size_t index);

 private:
  enum class Stage { kUndecided, kPassed, kEnded };

  void Advance(std::size_t index, Stage stage);
  Task<> AwaitFirst(std::size_t count, Stage stage);

  std::vector<Stage> stages_;
  Condition changed_;
};

}  // namespace modrail::mods::mcp
