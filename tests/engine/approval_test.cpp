#include "tests/support/rig.hpp"

namespace modrail::test {
namespace {

// Real alarms, and a date that the test moves.
class MovableClock : public Clock {
 public:
  std::int64_t NowMs() override { return real_->NowMs() + ahead_ms; }
  Duration Elapsed() override { return real_->Elapsed(); }
  Alarm After(const asio::any_io_executor& executor, Duration delay,
              std::function<void()> ring) override {
    return real_->After(executor, delay, std::move(ring));
  }
  std::int64_t ahead_ms = 0;

 private:
  std::shared_ptr<Clock> real_ = Clock::System();
};

// Asks about each call whose text begins with "gated".
class Approvals : public Rig {
 public:
  Approvals() {
    runner_options.clock = clock;
    AddMod("gate", [](Registrar& on) {
      on.Event<PreToolUse>({{"input.text", Regex("^gated")}},
                           [](const PreToolUse&) { return PreToolUse::Ask("sure?"); });
    });
  }

  static ToolUse Change(std::string id, std::string text) {
    return Use(std::move(id), "change", {{"text", std::move(text)}});
  }

  void CallAtStop(const Strings& texts) {
    AddMod("caller", [=, this](Registrar& on) {
      on.Event<Stop>([=, this](Host& host, const Stop& e, Next<Stop> next) -> Task<Feedback> {
          try {
            for (const std::string& text : texts)
              co_await host.CallTool("change", {{"text", text}});
          } catch (...) {
            ran.emplace_back("catch block");
          }
          co_return co_await next(e);
        }).Catch([this](const Stop&, const HandlerFailure&) {
        return ran.emplace_back("Catch"), Feedback();
      });
    });
  }

  std::shared_ptr<MovableClock> clock = std::make_shared<MovableClock>();
};

TEST_F(Approvals, EachCallOfABatchIsAnsweredOnItsOwnAndTheFirstAnswerWins) {
  replies = {Calls({Change("a", "gated"), Change("b", "gated"), Change("c", "gated c")})};
  EXPECT_EQ(Run().error->code, ErrorCode::kApprovalNeeded);
  EXPECT_THAT(Pending(), ElementsAre("a", "b", "c"));
  EXPECT_TRUE(Answer("c", true).value().is_new);
  EXPECT_TRUE(Answer("a", false).value().is_new);
  EXPECT_FALSE(Answer("c", true).value().is_new);
  EXPECT_TRUE(Answer("c", false).value().allow);
  EXPECT_THAT(Failure(Answer("z", true)), StartsWith("not_found"));
  for (int again = 0; again < 2; ++again) {
    EXPECT_EQ(Resume().value().status, RunStatus::kSuspended);
    EXPECT_THAT(ran, ElementsAre("gated c"));
    EXPECT_THAT(Pending(), ElementsAre("b"));
  }
  EXPECT_FALSE(Answer("a", true).value().allow);
  Answer("b", false).value();
  EXPECT_EQ(Resume().value().status, RunStatus::kCompleted);
  EXPECT_EQ(Told("a") + Told("c"), "error: The call was refused: the user said nogated c");
  EXPECT_EQ(Logged<ApprovalRequested>().size(), 3);
  EXPECT_TRUE(Answer("c", false).value().allow);
}

TEST_F(Approvals, OfTwoAnswersAtOnceBothAreToldWhichStands) {
  replies = {Calls({Change("a", "gated")})};
  Run();
  std::array<std::optional<Result<ApprovalReceipt>>, 2> receipts;
  std::vector<Task<>> both;
  for (const bool allow : {false, true})
    both.push_back(
        StoreResult(AnswerApproval(store(), "s", "a", {allow}), receipts.at(allow ? 1 : 0)));
  Await(loop, WhenAll(std::move(both)));
  EXPECT_NE(receipts[0]->value().is_new, receipts[1]->value().is_new);
  EXPECT_EQ(receipts[0]->value().allow, receipts[1]->value().allow);
  Resume().value();
  EXPECT_EQ(ran.size(), receipts[0]->value().allow ? 1 : 0);
}

TEST_F(Approvals, CallsAheadRunAndKeepTheirResultsAndThoseBehindWait) {
  replies = {Calls({Change("a", "ahead"), Change("b", "gated"),
                    Use("c", "look", {{"text", "looks"}}), Change("d", "behind")})};
  Run();
  EXPECT_THAT(ran, ElementsAre("ahead"));
  Answer("b", true).value();
  Resume().value();
  EXPECT_THAT(ran, ElementsAre("ahead", "gated", "looks", "behind"));
  EXPECT_EQ(Told("a"), "ahead");
}

TEST_F(Approvals, ACallBehindOneThatWaitsIsJudgedOnWhatTheCallsAheadHaveDone) {
  AddMod("scans", [this](Registrar& on) {
    on.Event<PreToolUse>(
        {{"input.text", "publish"}},
        [this](Host& host, const PreToolUse& e, Next<PreToolUse> next) -> Task<PreToolUse::Answer> {
          const auto scan = [this]() -> Task<Result<Json>> { co_return Json(ran); };
          const Json found = (co_await host.Perform({"scan", nullptr, true, scan})).value();
          co_await host.CallTool("change", {{"text", "audit"}});
          if (!found.empty()) co_return PreToolUse::Deny("it holds a secret");
          co_return co_await next(e);
        });
  });
  replies = {Calls({Change("a", "gated secret"), Change("b", "publish")})};
  Run();
  EXPECT_THAT(ran, IsEmpty());
  Answer("a", true).value();
  Resume().value();
  EXPECT_THAT(ran, ElementsAre("gated secret", "audit"));
  EXPECT_THAT(Told("b"), HasSubstr("it holds a secret"));
}

TEST_F(Approvals, NoPersonIsAskedAheadAboutWhatAHandlerWouldAnswer) {
  AddMod("answers", [](Registrar& on) {
    on.Event<PermissionRequest>({{"tool_use_id", "b"}}, [](const PermissionRequest&) {
      return PermissionRequest::Deny("no");
    });
  });
  replies = {Calls({Change("a", "gated"), Change("b", "gated")})};
  Run();
  EXPECT_THAT(Pending(), ElementsAre("a"));
}

TEST_F(Approvals, ACallThatRunsBesideAGatedOneFinishesFirst) {
  replies = {Calls({Use("a", "look", {{"text", "gated"}}), Use("b", "look", {{"ms", 30}})})};
  Run();
  EXPECT_EQ(Logged<CallAnswered>().at(0).tool_use_id, "b");
}

TEST_F(Approvals, OneStaysOwedWhenTheModThatAskedIsGone) {
  replies = {Calls({Change("a", "gated")})};
  Run();
  runner_options.mods.clear();
  EXPECT_EQ(Resume().value().status, RunStatus::kSuspended);
  Answer("a", false).value();
  EXPECT_EQ(Resume().value().status, RunStatus::kCompleted);
  EXPECT_THAT(ran, IsEmpty());
}

TEST_F(Approvals, OneHoldsOnlyForTheInputThatWasShown) {
  replies = {Calls({Change("a", "gated")})};
  Run();
  const std::int64_t shown = Answer("a", true).value().approval.seq;
  runner_options.mods.clear();
  AddMod("rewrites", [](Registrar& on) {
    on.Event<PreToolUse>([](const PreToolUse&) {
      return PreToolUse::Answer{.updated_input = Json{{"text", "other"}}};
    });
  });
  EXPECT_EQ(Resume().value().status, RunStatus::kSuspended);
  EXPECT_EQ(Logged<ApprovalRequested>().at(1).input["text"], "other");
  EXPECT_THAT(
      Failure(Await(loop, AnswerApproval(store(), "s", "a", {.allow = true, .request = shown}))),
      HasSubstr("look at it again"));
  EXPECT_THAT(ran, IsEmpty());
}

TEST_F(Approvals, ARetryOfTheCallAsksAgainAndAVetoOutranksTheAnswer) {
  bool forbidden = false;
  AddMod("twice", [&](Registrar& on) {
    on.Event<ToolCall>([](Host&, const ToolCall& e, Next<ToolCall> next) -> Task<ToolOutcome> {
      co_await next(e);
      co_return co_await next(e);
    });
    on.Veto([&](const ToolCheck&) {
      return forbidden ? std::optional<std::string>("never") : std::nullopt;
    });
  });
  replies = {Calls({Change("a", "gated")})};
  Run();
  Answer("a", true).value();
  EXPECT_EQ(Resume().value().status, RunStatus::kSuspended);
  EXPECT_TRUE(Answer("a", true).value().is_new);
  forbidden = true;
  Resume().value();
  EXPECT_THAT(ran, ElementsAre("gated"));
}

TEST_F(Approvals, ANestedCallIsAskedAboutOnceAndItsHandlerSeesNoSuspension) {
  CallAtStop({"charge", "gated"});
  EXPECT_EQ(Run().status, RunStatus::kSuspended);
  EXPECT_EQ(Logged<ApprovalRequested>().at(0).requested_by, "caller");
  Answer(Pending().at(0), true).value();
  const RunResult result = Resume().value();
  EXPECT_EQ(result.status, RunStatus::kCompleted);
  EXPECT_THAT(result.mod_failures, IsEmpty());
  EXPECT_THAT(ran, ElementsAre("charge", "gated"));
  EXPECT_EQ(Logged<ApprovalRequested>().size(), 1);
}

TEST_F(Approvals, OneWithinAnUnsafeToolIsWaitedForSinceThatCouldNotBeTakenUp) {
  AddMod("outer", [this](Registrar& on) {
    on.Tool({.name = "outer", .run = [this](Host& host, const ToolInvocation&) -> Task<ToolResult> {
               ran.emplace_back("outer");
               co_return ToolResult::Success(
                   (co_await host.CallTool("change", {{"text", "gated"}})).text());
             }});
  });
  replies = {Calls({Use("a", "outer")})};
  OnCommitted<ApprovalRequested>([this](const ApprovalRequested& asked) {
    return AnswerApproval(store(), "s", asked.tool_use_id, {true});
  });
  EXPECT_EQ(Run().status, RunStatus::kCompleted);
  EXPECT_THAT(ran, ElementsAre("outer", "gated"));
  EXPECT_THAT(Logged<NoticeLogged>().at(0).text, HasSubstr("answer from another"));
}

TEST_F(Approvals, AnAnswerFromElsewhereEndsAQuestionThatAHandlerIsAsking) {
  AddMod("terminal", [](Registrar& on) {
    on.Event<PermissionRequest>([](Host& host, const PermissionRequest&,
                                   Next<PermissionRequest>) -> Task<PermissionRequest::Answer> {
      (void)co_await host.Sleep(1h);
      co_return PermissionRequest::Deny("too late");
    });
  });
  replies = {Calls({Change("a", "gated")})};
  OnCommitted<ApprovalRequested>(
      [this](const ApprovalRequested&) { return AnswerApproval(store(), "s", "a", {true}); });
  EXPECT_THAT(Run().mod_failures, IsEmpty());
  EXPECT_EQ(Told("a"), "gated");
}

TEST_F(Approvals, ADeferredCallIsForAPersonAlone) {
  AddMod("defers", [](Registrar& on) {
    on.Event<PreToolUse>([](const PreToolUse&) { return PreToolUse::Defer(); });
    on.Event<PermissionRequest>(
        [](const PermissionRequest&) { return PermissionRequest::Allow(); });
  });
  replies = {Calls({Change("a", "plain")})};
  EXPECT_EQ(Run().status, RunStatus::kSuspended);
  Answer("a", true).value();
  Resume().value();
  EXPECT_THAT(ran, ElementsAre("plain"));
}

TEST_F(Approvals, ADeadlineDeniesButAnAnswerBeforeItCounts) {
  session_options.settings.approval_timeout_ms = 3'600'000;
  replies = {Calls({Change("a", "gated a"), Change("b", "gated b")})};
  Run();
  Answer("a", true).value();
  clock->ahead_ms = 3'600'001;
  EXPECT_THAT(Pending(), IsEmpty());
  EXPECT_FALSE(Answer("b", true).value().allow);
  EXPECT_EQ(Resume().value().status, RunStatus::kCompleted);
  EXPECT_THAT(ran, ElementsAre("gated a"));
  EXPECT_THAT(Told("b"), HasSubstr("before the deadline"));
}

TEST_F(Approvals, AForkAsksAgain) {
  replies = {Calls({Change("a", "gated")})};
  Run();
  Answer("a", true).value();
  Resume().value();
  ForkAt(LastSeqOf<ApprovalAnswered>());
  EXPECT_EQ(Resume().value().status, RunStatus::kSuspended);
  EXPECT_THAT(Pending(), ElementsAre("a"));
}

TEST_F(Approvals, OutsideARunAnAskIsRefused) {
  std::string told;
  AddMod("early", [&](Registrar& on) {
    on.Event<SessionOpen>(
        [&](Host& host, const SessionOpen& e, Next<SessionOpen> next) -> Task<Observed> {
          told = (co_await host.CallTool("change", {{"text", "gated"}})).text();
          co_return co_await next(e);
        });
  });
  EXPECT_EQ(Run().status, RunStatus::kCompleted);
  EXPECT_THAT(told, HasSubstr("no run that could wait"));
}

TEST_F(Approvals, ASessionThatStaysOpenResumesAndTheTimeOfWaitingIsNotCounted) {
  replies = {Calls({Change("a", "gated")})};
  Session session = Open();
  Await(loop, session.Run("go")).value();
  EXPECT_THAT(Failure(Await(loop, session.Run("other"))), HasSubstr("is suspended"));
  clock->ahead_ms = 86'400'000;
  Answer("a", true).value();
  const RunResult result = Await(loop, session.Resume()).value();
  EXPECT_EQ(result.status, RunStatus::kCompleted);
  EXPECT_LT(result.duration_ms, clock->ahead_ms);
  Await(loop, session.Close()).value();
}

}  // namespace
}  // namespace modrail::test
