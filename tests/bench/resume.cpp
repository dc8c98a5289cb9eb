// What it costs to take up a compacted session, by the length of its log. Its model makes one call
// a turn, and every 20 turns all but the first message and the last two are dropped. Usage:
// bench_resume FOLDER

#include <absl/strings/str_format.h>
#include <malloc.h>

#include <algorithm>
#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include "modrail/base/text.hpp"
#include "modrail/runner.hpp"

namespace modrail::bench {
namespace {

constexpr int kRounds = 9;

void Register(Registrar& on, const Json&) {
  on.Provider({"bench", [](const ModelRequest& request, const TextSink&) -> Task<ModelResponse> {
                 co_return Reply{{ToolUse{Concat(request.replies), "echo", Json::object()}},
                                 StopReason::kToolUse};
               }});
  on.Tool({.name = "echo", .run = [](Host&, const ToolInvocation& call) -> Task<ToolResult> {
             co_return ToolResult::Success(call.tool_use_id + std::string(1024, 'x'));
           }});
  on.Event<ContextCheck>([](const ContextCheck& e) -> std::optional<ContextCheck::Answer> {
    if (e.new_results.empty() || std::stoi(e.new_results[0].tool_use_id) % 20 != 19)
      return std::nullopt;
    return ContextCheck::Answer{.compact = true};
  });
  on.Event<SessionCompact>([](const SessionCompact& e) {
    return SessionCompact::Answer{{{e.messages[0], e.messages.end()[-2], e.messages.back()}}};
  });
}

// Each round opens the session, makes one step, and is suspended again.
Task<> Measure(std::filesystem::path file, std::int64_t turns) {
  const Runner runner(co_await asio::this_coro::executor,
                      {.store = OpenSqliteStore(file, {Durability::kProcess}).value(),
                       .mods = {{"bench", Register}}});
  SessionOptions options{"bench",
                         {.model = "bench/resume", .limits = {.turns = turns, .suspend = true}}};
  (co_await runner.Run(options, "go")).value();
  std::vector<double> times_ms;
  double heap_kb = 0;
  std::int64_t records = 0;
  for (int round = 1; round <= kRounds; ++round) {
    options.settings.limits.turns = turns + round;
    const auto heap_before = static_cast<double>(mallinfo2().uordblks);
    const auto start = std::chrono::steady_clock::now();
    Session session = (co_await runner.Open(options)).value();
    if ((co_await session.Resume()).value().num_turns != turns + round)
      throw std::runtime_error("it made no step");
    times_ms.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
            .count());
    heap_kb = std::max(heap_kb, (static_cast<double>(mallinfo2().uordblks) - heap_before) / 1000);
    records = session.state().seq;
    (co_await session.Close()).value();
  }
  std::ranges::sort(times_ms);
  std::cout << absl::StrFormat("resuming %7d compacted records %8.2f ms %8.0f kB of heap\n",
                               records, times_ms[kRounds / 2], heap_kb);
}

}  // namespace
}  // namespace modrail::bench

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: bench_resume FOLDER\n";
    return 2;
  }
  for (const int turns : {1'400, 14'000}) {
    modrail::asio::io_context loop(1);
    modrail::asio::co_spawn(
        loop, modrail::bench::Measure(modrail::Concat(argv[1], "/resume", turns, ".db"), turns),
        [](const std::exception_ptr& error) {
          if (error) std::rethrow_exception(error);
        });
    loop.run();
  }
}
