// What a resumed run repeats of the first: the order of results, timeouts, and mods' own records.
#include "modrail/base/text.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {
namespace {

using Resuming = Rig;

TEST_F(Resuming, ParallelCallsWithNestedOnesAreMatchedInAllSixFinishingOrders) {
  std::string order = "abc";
  std::size_t finished = 0;
  AddMod("nests", [&](Registrar& on) {
    on.Event<PostToolUse>(
        [&](Host& host, const PostToolUse& e, Next<PostToolUse> next) -> Task<PostToolUse::Answer> {
          while (finished < 3 && order[finished] != e.tool_use_id[0]) co_await Delay(1ms);
          EXPECT_THAT((co_await host.CallTool("change", {{"text", "for " + e.tool_use_id}})).text(),
                      testing::AnyOf("for " + e.tool_use_id, StartsWith("Outcome unknown")));
          ++finished;
          co_return co_await next(e);
        });
  });
  replies = {Calls({Use("a", "look"), Use("b", "look"), Use("c", "look")})};
  do {
    session_options.id = order;
    finished = 0;
    Run();
    const std::vector<Record> whole = Log();
    for (std::int64_t seq = LastSeqOf<BatchFinished>();
         whole[seq - 1].As<StepFinished>() == nullptr; --seq) {
      ForkAt(seq, order);
      Resume().value();
      EXPECT_THAT(Logged<EffectMismatched>(), IsEmpty());
      EXPECT_EQ(std::ranges::count(Logged<ToolStarted>(), false, &ToolStarted::safe), 3)
          << order << seq;
    }
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(Resuming, AHandlerGetsResultsThatItAwaitsTogetherInTheirFirstOrder) {
  std::string arrived;
  AddMod("races", [&](Registrar& on) {
    on.Event<Stop>([&](Host& host, const Stop& e, Next<Stop> next) -> Task<Feedback> {
      const auto call = [&](std::string text, std::string after) -> Task<> {
        const auto perform = [&]() -> Task<Result<Json>> {
          while (arrived != after) co_await Delay(1ms);
          co_return Json(text);
        };
        const Json result = (co_await host.Perform({"race", text, true, perform})).value();
        arrived += result.get<std::string>();
      };
      std::vector<Task<>> calls;
      calls.push_back(call("a", "cb"));
      calls.push_back(call("b", "c"));
      calls.push_back(call("c", ""));
      co_await WhenAll(std::move(calls));
      co_return co_await next(e);
    });
  });
  Run();
  ForkAt(LastSeqOf<EffectFinished>());
  arrived.clear();
  Resume().value();
  EXPECT_EQ(arrived, "cba");
}

TEST_F(Resuming, AHandlerThatTimedOutDoesSoAgainWithoutBeingWaitedFor) {
  runner_options.handler_budget = 300ms;
  bool hangs = true;
  AddMod("guard", [&](Registrar& on) {
    on.Event<PreToolUse>(
        [&](Host&, const PreToolUse& e, Next<PreToolUse> next) -> Task<PreToolUse::Answer> {
          if (hangs) co_await Delay(1h);
          co_return co_await next(e);
        });
  });
  replies = {Calls({Use("a", "change")})};
  Run();
  ForkAt(LastSeqOf<HandlerFailed>());
  hangs = false;
  EXPECT_THAT(Resume().value().mod_failures, ElementsAre(testing::Pair("guard", 1)));
  EXPECT_THAT(ran, IsEmpty());
}

TEST_F(Resuming, AForkAtEveryRecordSeesOnlyItsPrefixLiveAndReloaded) {
  AddMod("marks", [](Registrar& on) {
    on.Event<UserPromptSubmit>(
        [](Host& host, const UserPromptSubmit& e, Next<UserPromptSubmit> next) -> Task<Feedback> {
          (co_await host.SetState(e.prompt, true)).value();
          co_return co_await next(e);
        });
  });
  replies = {Calls({Use("a", "change")})};
  Run("shared");
  const std::int64_t end = Load().seq;
  Run("parent");
  const SessionState parent = Load();
  for (std::int64_t seq = 1; seq <= end; ++seq) {
    ForkAt(seq, "s");
    for (const char* prompt : {"child", "grandchild"}) {
      Session session = Open();
      if (session.state().run_open()) Await(loop, session.Resume()).value();
      Await(loop, session.Run(prompt)).value();
      Await(loop, session.Close()).value();
      EXPECT_TRUE(Load() == session.state()) << seq;
      EXPECT_FALSE(session.state().mod_state.at("marks").contains("parent"));
      ForkAt(session.state().seq);
    }
  }
  session_options.id = "s";
  EXPECT_TRUE(Load() == parent);
}

TEST_F(Resuming, AModsOwnRecordNeverStandsInTheWayUnlessTheModIsRequired) {
  std::int64_t version = 1;
  Strings refusals;
  AddMod("ledger", [&](Registrar& on) {
    on.Event<Stop>([&](Host& host, const Stop& e, Next<Stop> next) -> Task<Feedback> {
      (co_await host.AddRecord("run.ended", {{"sum", 1}}, version)).value();
      refusals.push_back(Failure(co_await host.AddRecord("no name", {})));
      co_return co_await next(e);
    });
  });
  Run();
  EXPECT_THAT(refusals, ElementsAre(StartsWith("invalid_argument")));
  const Mod ledger = std::exchange(runner_options.mods, {}).at(0);
  EXPECT_EQ(Run().status, RunStatus::kCompleted);

  runner_options.mods = {ledger};
  runner_options.mods[0].required = true;
  version = 2;
  Run();
  runner_options.mods.clear();
  ForkAt(Load().seq);
  EXPECT_EQ(Logged<ModRecorded>().at(1).version, 2);
  EXPECT_THAT(Failure(TryRun()), HasSubstr(R"(requires the mod "ledger")"));
}

}  // namespace
}  // namespace modrail::test
