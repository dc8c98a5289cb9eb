#include "mods/mcp/start_order.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

namespace modrail::mods::mcp {

Task<> StartOrder::Run(std::size_t index, Task<> hooks) {
  const absl::Cleanup end = [this, index] { Advance(index, Stage::kEnded); };
  co_await AwaitFirst(index, Stage::kPassed);
  co_await std::move(hooks);
}

Task<> StartOrder::AwaitTurnToAnswer(std::size_t index) {
  co_await AwaitFirst(stages_.size(), Stage::kPassed);
  co_await AwaitFirst(index, Stage::kEnded);
}

void StartOrder::Advance(std::size_t index, Stage stage) {
  stages_[index] = std::max(stages_[index], stage);
  changed_.NotifyAll();
}

Task<> StartOrder::AwaitFirst(std::size_t count, Stage stage) {
  for (std::size_t i = 0; i < count; ++i) {
    while (stages_[i] < stage) co_await changed_.Wait();
  }
}

}  // namespace modrail::mods::mcp
