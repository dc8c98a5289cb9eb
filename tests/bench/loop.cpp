// The loop workload: a model in this process asks N times for one call of `echo` (64 bytes in,
// 1,024 out, unsafe to repeat), through 4 pass-through around handlers.
// Usage: bench_loop FOLDER [--json]

#include <absl/strings/str_format.h>

#include <algorithm>
#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <sqlite3.h>

#include "modrail/base/text.hpp"
#include "modrail/runner.hpp"

namespace modrail::bench {
namespace {

namespace fs = std::filesystem;
using Stopwatch = std::chrono::steady_clock;

constexpr int kRounds = 5;
constexpr int kHooks = 4;

double MillisecondsSince(Stopwatch::time_point start) {
  return std::chrono::duration<double, std::milli>(Stopwatch::now() - start).count();
}

std::string EchoArgument(std::int64_t step) {
  std::string text = Concat("step ", step, " ");
  text.resize(64, 'x');
  return text;
}

std::string EchoResult(const std::string& text) {
  std::string result;
  while (result.size() < 1024) result += text;
  return result;
}

struct Workload {
  int steps;
  int tool_calls = 0;
  int hook_calls = 0;

  template <class E>
  Task<typename E::Answer> Hook(Host&, const E& event, Next<E> next) {
    ++hook_calls;
    co_return co_await next(event);
  }

  void Register(Registrar& on, const Json&) {
    on.Provider(
        {"bench", [this](const ModelRequest& request, const TextSink&) -> Task<ModelResponse> {
           if (request.replies == steps) co_return Reply{{Text{"done"}}};
           co_return Reply{{ToolUse{Concat("call_", request.replies),
                                    "echo",
                                    {{"text", EchoArgument(request.replies)}}}},
                           StopReason::kToolUse};
         }});
    on.Tool(
        {.name = "echo",
         .description = "Echoes text.",
         .input_schema =
             R"({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]})"_json,
         .run = [this](Host&, const ToolInvocation& call) -> Task<ToolResult> {
           ++tool_calls;
           co_return ToolResult::Success(EchoResult(call.input["text"]));
         }});
    for (int i = 0; i < kHooks / 2; ++i) {
      on.Event<PreToolUse>(std::bind_front(&Workload::Hook<PreToolUse>, this));
      on.Event<PostToolUse>(std::bind_front(&Workload::Hook<PostToolUse>, this));
    }
  }
};

struct Sample {
  double step_ms = 0;
  double load_ms = 0;
};

Task<> RunAndLoad(std::shared_ptr<EventStore> store, Workload& workload, Sample& sample) {
  const Runner runner(
      co_await asio::this_coro::executor,
      {.store = store, .mods = {{"bench", std::bind_front(&Workload::Register, &workload)}}});
  auto start = Stopwatch::now();
  const RunResult result =
      (co_await runner.Run({.id = "bench", .settings = {.model = "bench/loop"}},
                           "Call echo until told to stop."))
          .value();
  sample.step_ms = MillisecondsSince(start) / workload.steps;
  start = Stopwatch::now();
  const SessionState state = (co_await LoadSession(*store, "bench")).value();
  sample.load_ms = MillisecondsSince(start);
  if (result.result != "done" || workload.tool_calls != workload.steps ||
      workload.hook_calls != kHooks * workload.steps ||
      std::ssize(state.conversation.messages) != 2 * workload.steps + 2) {
    throw std::runtime_error("the workload did not run as specified");
  }
}

Sample MeasureLoop(const fs::path& file, int steps, Durability durability) {
  fs::remove(file);
  Workload workload{steps};
  Sample sample;
  asio::io_context loop(1);
  asio::co_spawn(loop, RunAndLoad(OpenSqliteStore(file, {durability}).value(), workload, sample),
                 [](const std::exception_ptr& error) {
                   if (error) std::rethrow_exception(error);
                 });
  loop.run();
  return sample;
}

// The floor of a durable step: one synced commit before the tool and one after, of one row each.
double MeasureBareCommits(const fs::path& file, int steps) {
  fs::remove(file);
  sqlite3* database = nullptr;
  sqlite3_stmt* insert = nullptr;
  sqlite3_open(file.c_str(), &database);
  sqlite3_exec(database,
               "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t(body TEXT)",
               nullptr, nullptr, nullptr);
  sqlite3_prepare_v2(database, "INSERT INTO t VALUES (?)", -1, &insert, nullptr);
  const auto start = Stopwatch::now();
  for (int step = 0; step < steps; ++step) {
    for (const std::string& text : {EchoArgument(step), EchoResult(EchoArgument(step))}) {
      sqlite3_bind_text(insert, 1, text.c_str(), -1, SQLITE_STATIC);
      if (sqlite3_step(insert) != SQLITE_DONE) throw std::runtime_error(sqlite3_errmsg(database));
      sqlite3_reset(insert);
    }
  }
  const double elapsed = MillisecondsSince(start);
  sqlite3_finalize(insert);
  sqlite3_close(database);
  return elapsed / steps;
}

// The measures take turns, so that a noisy moment does not fall on one alone.
std::map<std::string, double> MeasureMedians(const fs::path& folder) {
  std::map<std::string, std::vector<double>> samples;
  for (int round = 0; round < kRounds; ++round) {
    samples["two_commits_ms"].push_back(MeasureBareCommits(folder / "bare.db", 1000));
    const Sample synced = MeasureLoop(folder / "loop.db", 1000, Durability::kFull);
    samples["step_ms"].push_back(synced.step_ms);
    samples["load_ms"].push_back(synced.load_ms);
    samples["log_mb"].push_back(static_cast<double>(fs::file_size(folder / "loop.db")) / 1e6);
    samples["step_at_10000_ms"].push_back(
        MeasureLoop(folder / "loop.db", 10'000, Durability::kFull).step_ms);
    samples["step_unsynced_ms"].push_back(
        MeasureLoop(folder / "loop.db", 1000, Durability::kProcess).step_ms);
  }
  std::map<std::string, double> medians;
  for (auto& [name, values] : samples) {
    std::ranges::sort(values);
    medians[name] = values[kRounds / 2];
  }
  medians["step_over_two_commits"] = medians["step_ms"] / medians["two_commits_ms"];
  medians["step_at_10000_over_1000"] = medians["step_at_10000_ms"] / medians["step_ms"];
  return medians;
}

void PrintTable(const std::map<std::string, double>& medians) {
  const auto row = [&](const char* name, const char* words, const char* unit) {
    std::cout << absl::StrFormat("%-44s %8.3f %s\n", words, medians.at(name), unit);
  };
  std::cout << "Medians of " << kRounds << " rounds\n";
  row("two_commits_ms", "two bare synced SQLite commits", "ms");
  row("step_ms", "a step, 1,000 steps, fsync on", "ms");
  row("step_over_two_commits", "  over two bare commits", "times (bar: 2.5)");
  row("step_at_10000_ms", "a step, 10,000 steps, fsync on", "ms");
  row("step_at_10000_over_1000", "  over a step at 1,000", "times (bar: 1.5)");
  row("step_unsynced_ms", "a step, 1,000 steps, --durability process", "ms");
  row("log_mb", "the log of 1,000 steps", "MB");
  row("load_ms", "loading that session", "ms");
}

}  // namespace
}  // namespace modrail::bench

int main(int argc, char** argv) {
  const bool json = argc == 3 && std::string_view(argv[2]) == "--json";
  if (argc != 2 && !json) {
    std::cerr << "usage: bench_loop FOLDER [--json]\n";
    return 2;
  }
  const auto medians = modrail::bench::MeasureMedians(argv[1]);
  if (json) {
    std::cout << modrail::Json(medians) << "\n";
  } else {
    modrail::bench::PrintTable(medians);
  }
}
