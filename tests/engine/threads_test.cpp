// What may be called from any thread. The preset `threads` runs it under ThreadSanitizer.
#include <future>
#include <thread>

#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_future.hpp>

#include "modrail/base/text.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {
namespace {

template <class T>
T AwaitOn(asio::thread_pool& pool, Task<T> task) {
  std::optional<T> result;
  asio::co_spawn(pool, StoreResult(std::move(task), result), asio::use_future).get();
  return std::move(*result);
}

using Threads = Rig;

TEST_F(Threads, RunsWithSubagentsAreAnsweredSteeredAndCancelledFromOthers) {
  constexpr int kSessions = 8;
  runner_options.store = OpenSqliteStore(scratch / "log.db", {Durability::kProcess}).value();
  AddMod("delegates", [](Registrar& on) {
    on.Agent({.name = "helper", .model = "rig/child"});
    on.Tool({.name = "delegate",
             .read_only = true,
             .run = [](Host& host, const ToolInvocation&) -> Task<ToolResult> {
               const RunResult run = (co_await host.RunAgent({"helper", "help"})).value();
               co_return ToolResult::Success(co_await RunBlocking([&] { return run.result; }));
             }});
    on.Event<ToolCheck>({{"tool", "change"}},
                        [](const ToolCheck&) { return ToolCheck::Ask("sure?"); });
  });
  replies = {Calls({Use("a", "delegate"), Use("b", "look", {{"ms", 5}})}), Says("done"),
             Calls({Use("z", "look", {{"ms", 3'600'000}})})};
  other_replies["child"] = {Calls({Use("c", "change", {{"text", "approved"}})})};

  asio::thread_pool pool(3);
  const Runner runner(pool.get_executor(), runner_options);
  std::vector<std::jthread> users;
  users.reserve(kSessions);
  for (int i = 0; i < kSessions; ++i) {
    users.emplace_back([&, id = Concat("s", i), within = i % 2 == 0] {
      const auto other = OpenSqliteStore(scratch / "log.db", {Durability::kProcess}).value();
      Session session = AwaitOn(pool, runner.Open({id, session_options.settings})).value();
      EXPECT_EQ(AwaitOn(pool, session.Run("go")).value().status, RunStatus::kSuspended);
      AwaitOn(pool, AnswerApproval(*other, id, "c", {true})).value();
      AwaitOn(pool, SteerRun(*other, id, "more")).value();
      EXPECT_EQ(AwaitOn(pool, session.Resume()).value().status, RunStatus::kCompleted);
      auto slow = std::async([&] { return AwaitOn(pool, session.Run("wait")).value().status; });
      while (AwaitOn(pool, LoadStatus(*other, id)).value() != RunStatus::kRunning)
        std::this_thread::yield();
      if (within) session.Cancel();
      if (!within) AwaitOn(pool, CancelRun(other, id)).value();
      EXPECT_EQ(slow.get(), RunStatus::kCancelled);
      AwaitOn(pool, session.Close()).value();
    });
  }
  users.clear();
  pool.join();
  EXPECT_EQ(std::ranges::count(ran, "approved"), kSessions);
}

}  // namespace
}  // namespace modrail::test
