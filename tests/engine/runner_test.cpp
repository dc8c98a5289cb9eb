#include <thread>

#include "modrail/base/async.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {
namespace {

using Running = Rig;

TEST_F(Running, ModsWrapInTiersAndAreRegisteredAfreshAtEachOpening) {
  Strings order;
  const auto mod = [&](const std::string& name) {
    return Mod{name, [&order, name](Registrar& on, const Json&) {
                 on.Event<Stop>([&order, name, count = 0](const Stop&) mutable {
                   return order.push_back(name + std::to_string(++count)), std::nullopt;
                 });
               }};
  };
  runner_options.builtin_mods.push_back(mod("builtin"));
  session_options.mods.push_back(mod("session"));
  runner_options.mods.push_back(mod("runner"));
  Session session = Open();
  Await(loop, session.Run("one")).value();
  Await(loop, session.Run("two")).value();
  Await(loop, session.Close()).value();
  Run();
  EXPECT_THAT(order, ElementsAre("runner1", "session1", "builtin1", "runner2", "session2",
                                 "builtin2", "runner1", "session1", "builtin1"));
}

TEST_F(Running, MiswiringNamesTheModAndLeavesNoSession) {
  const auto failure = [this](std::function<void(Registrar&)> wire,
                              const std::string& name = "budget") {
    runner_options.mods.clear();
    AddMod(name, std::move(wire));
    return Failure(TryRun());
  };
  const auto run = [](Host&, const ToolInvocation&) -> Task<ToolResult> { co_return ToolResult(); };
  EXPECT_EQ(failure([](Registrar& on) {
              on.Pattern("turn.ended", [](const JsonEvent&) { return std::nullopt; });
            }),
            R"(miswired: mod "budget": unknown event "turn.ended")");
  EXPECT_EQ(failure([&](Registrar& on) { on.Tool({.name = "look", .run = run}); }),
            R"(miswired: mod "rig": tool "look" is registered already, by mod "budget")");
  EXPECT_THAT(failure([&](Registrar& on) { on.Tool({.name = "a b", .run = run}); }),
              HasSubstr("needs a name"));
  EXPECT_THAT(
      failure([&](Registrar& on) { on.Tool({.name = "t", .input_schema = 5, .run = run}); }),
      HasSubstr("bad input schema"));
  EXPECT_THAT(failure([](Registrar&) {}, "rig"), HasSubstr("two mods have this name"));
  EXPECT_THAT(Await(loop, runner_options.store->List()).value(), IsEmpty());
}

TEST_F(Running, RefusesWhatCannotStart) {
  EXPECT_EQ(Failure(TryRun(" \n")), "invalid_argument: the prompt is empty");
  session_options.settings.model = "other/model";
  EXPECT_THAT(Failure(TryRun()), HasSubstr("use one of rig/..."));
  session_options.settings.root = scratch / "gone";
  EXPECT_THAT(Failure(TryRun()), HasSubstr("does not exist"));
  session_options.id = "../up";
  EXPECT_THAT(Failure(TryRun()), HasSubstr("is no session id"));
}

TEST_F(Running, ALaterOpeningReusesTheSettings) {
  session_options.settings.effort = "high";
  Run();
  session_options.settings = {};
  Run();
  EXPECT_EQ(Logged<ModelRequested>().at(1).effort, "high");
  EXPECT_EQ(Logged<SessionConfigured>().size(), 1);
  EXPECT_EQ(Load().cwd, scratch.path());
}

TEST_F(Running, AnOpenSessionIsBusyUntilItIsClosedOrDropped) {
  {
    const Session session = Open();
    EXPECT_THAT(Failure(TryRun()), StartsWith("busy"));
  }
  loop.restart();
  loop.run();
  EXPECT_EQ(Failure(TryRun()), "ok");
}

TEST_F(Running, ASubscriberGetsTextAndEveryCommittedRecordInOrder) {
  std::vector<Record> records;
  std::string text;
  session_options.subscriber = {[&](const Record& record) { records.push_back(record); },
                                [&](const TextDelta& delta) { text += delta.text; }};
  replies = {Calls({Use("a", "look")}), Says("hello")};
  Run();
  EXPECT_EQ(records, Log());
  EXPECT_EQ(text, "hello");
}

TEST_F(Running, ASubscriberThatThrowsStopsTheSession) {
  session_options.subscriber.on_record = [](const Record& record) {
    if (record.As<ToolStarted>() != nullptr) throw std::runtime_error("boom");
  };
  replies = {Calls({Use("a", "change")})};
  EXPECT_THAT(Failure(TryRun()), HasSubstr("boom"));
  EXPECT_THAT(ran, IsEmpty());
}

TEST_F(Running, CancelAnswersEveryCallAndLeavesTheSessionUsable) {
  AddMod("pass", [](Registrar& on) {
    on.Event<ToolCall>([](Host&, const ToolCall& e, Next<ToolCall> next) { return next(e); });
  });
  const Json slow{{"ms", 3'600'000}};
  replies = {Calls(
      {Use("a", "change"), Use("b", "look", slow), Use("c", "look", slow), Use("d", "change")})};
  Session session = Open();
  const auto cancel = [&]() -> Task<> {
    while (ran.size() < 3) co_await Delay(1ms);
    EXPECT_THAT(Failure(co_await session.Run("second")), StartsWith("busy"));
    session.Cancel();
  };
  Job::Start(loop.get_executor(), cancel());
  const RunResult cancelled = Await(loop, session.Run("go")).value();
  EXPECT_EQ(cancelled.status, RunStatus::kCancelled);
  EXPECT_THAT(cancelled.mod_failures, IsEmpty());
  EXPECT_EQ(Told("a"), "ok");
  EXPECT_THAT(Told("c"), StartsWith("error: Interrupted"));
  EXPECT_THAT(Told("d"), StartsWith("error: Not started"));
  EXPECT_EQ(Await(loop, session.Run("again")).value().status, RunStatus::kCompleted);
  Await(loop, session.Close()).value();
  EXPECT_THAT(Failure(Await(loop, session.Run("more"))), HasSubstr("is closed"));
}

TEST_F(Running, ACancelledRunEndsOnlyAfterItsToolHasEvenBeneathAHandler) {
  std::atomic<bool> told = false;
  std::atomic<bool> finished = false;
  std::function<void()> cancel;
  AddMod("m", [&](Registrar& on) {
    on.Event<ToolCall>([](Host&, const ToolCall& e, Next<ToolCall> next) { return next(e); });
    on.Tool({.name = "write", .run = [&](Host&, const ToolInvocation&) {
               cancel();
               return RunBlocking(
                   [&] {
                     told.wait(false);
                     std::this_thread::sleep_for(50ms);
                     finished = true;
                     return ToolResult();
                   },
                   [&] { told = true, told.notify_all(); });
             }});
  });
  replies = {Calls({Use("a", "write")})};
  Session session = Open();
  cancel = [&] { session.Cancel(); };
  EXPECT_EQ(Await(loop, session.Run("go")).value().status, RunStatus::kCancelled);
  EXPECT_TRUE(finished);
  Await(loop, session.Close()).value();
}

TEST_F(Running, CancellingTheTaskEndsTheRunAndFreesTheSession) {
  replies = {Calls({Use("a", "change", {{"ms", 3'600'000}})})};
  RunStatus status = RunStatus::kRunning;
  const auto run = [&]() -> Task<> {
    status = (co_await MakeRunner().Run(session_options, "go")).value().status;
  };
  const auto job = Job::Start(loop.get_executor(), run());
  while (ran.empty()) loop.run_one();
  job->Cancel();
  loop.run();
  EXPECT_EQ(status, RunStatus::kCancelled);
  EXPECT_EQ(Run().status, RunStatus::kCompleted);
}

TEST_F(Running, ManySessionsRunAtOnceOnALoopWithSeveralThreads) {
  constexpr int kSessions = 50;
  int waiting = 0;
  AddMod("barrier", [&](Registrar& on) {
    on.Tool({.name = "meet", .run = [&](Host&, const ToolInvocation&) -> Task<ToolResult> {
               ++waiting;
               while (waiting < kSessions) co_await Delay(5ms);
               co_return ToolResult::Success("met");
             }});
  });
  replies = {Calls({Use("a", "meet"), Use("b", "look")})};
  session_options.id.clear();
  const Runner runner = MakeRunner();
  std::atomic<int> completed = 0;
  const auto run = [&]() -> Task<> {
    if ((co_await runner.Run(session_options, "go")).value().result == "done") ++completed;
  };
  for (int i = 0; i < kSessions; ++i) asio::co_spawn(loop, run, [](const std::exception_ptr&) {});
  {
    const std::jthread second([this] { loop.run(); });
    const std::jthread third([this] { loop.run(); });
  }
  EXPECT_EQ(completed, kSessions);
  EXPECT_EQ(Await(loop, ListSessions(*runner_options.store)).value().size(), kSessions);
}

}  // namespace
}  // namespace modrail::test
