#include "tests/support/rig.hpp"

namespace modrail::test {
namespace {

using Loop = Rig;

TEST_F(Loop, RaisesEveryStationInOrder) {
  Strings raised;
  AddMod("watch", [&](Registrar& on) {
    on.Pattern("*", [&](const JsonEvent& e) { return raised.push_back(e.name), std::nullopt; });
  });
  replies = {Calls({Use("a", "change"), Use("b", "fail")})};
  EXPECT_EQ(Run().num_turns, 2);
  EXPECT_EQ(std::erase(raised, "session.state"), 2);
  EXPECT_EQ(std::erase(raised, "classic.MessageDisplay"), 1);
  EXPECT_THAT(raised, testing::ElementsAreArray<std::string>({"session.start",
                                                              "classic.SessionStart",
                                                              "tool.offer",
                                                              "tool.describe",
                                                              "tool.offer",
                                                              "tool.describe",
                                                              "tool.offer",
                                                              "tool.describe",
                                                              "prompt.assemble",
                                                              "prompt.submit",
                                                              "classic.UserPromptSubmit",
                                                              "session.append",
                                                              "prompt.context",
                                                              "turn.start",
                                                              "context.check",
                                                              "prompt.compose",
                                                              "turn.step",
                                                              "session.append",
                                                              "session.measure",
                                                              "tool.call",
                                                              "classic.PreToolUse",
                                                              "tool.check",
                                                              "tool.run",
                                                              "tool.output",
                                                              "classic.PostToolUse",
                                                              "session.append",
                                                              "tool.call",
                                                              "classic.PreToolUse",
                                                              "tool.check",
                                                              "tool.run",
                                                              "tool.output",
                                                              "classic.PostToolUseFailure",
                                                              "session.append",
                                                              "classic.PostToolBatch",
                                                              "context.check",
                                                              "turn.step",
                                                              "session.append",
                                                              "session.measure",
                                                              "classic.Stop",
                                                              "turn.complete",
                                                              "classic.SessionEnd",
                                                              "session.end"}));
}

TEST_F(Loop, APassThroughModOnEveryEventChangesNothing) {
  replies = {Calls(
      {Use("a", "change", {{"text", "é"}, {"n", nullptr}}), Use("b", "fail"), Use("c", "none")})};
  Run();
  const auto without = std::exchange(requests, {});
  AddMod("pass", [](Registrar& on) {
    on.Pattern("*", [](Host&, const JsonEvent& e, Next<JsonEvent> next) { return next(e); });
  });
  session_options.id = "with";
  Run();
  EXPECT_EQ(requests, without);
  EXPECT_THAT(Logged<HandlerActed>(), IsEmpty());
  EXPECT_THAT(Logged<HandlerFailed>(), IsEmpty());
}

TEST_F(Loop, APromptCanBeRewrittenAndGivenContext) {
  AddMod("m", [](Registrar& on) {
    on.Event<SessionStart>(
        [](const SessionStart& e) { return Briefing{{"opened for " + e.source}}; });
    on.Event<PromptSubmit>([](Host&, const PromptSubmit& e, Next<PromptSubmit> next) {
      return next({e.text + "!", {"outer"}});
    });
    on.Event<UserPromptSubmit>(
        [](const UserPromptSubmit& e) { return Feedback{.context = {"saw " + e.prompt}}; });
  });
  Run("go");
  EXPECT_THAT(UserText(), testing::MatchesRegex("go!.*opened for startup.*outer.*saw go!.*"));
}

TEST_F(Loop, ABlockedPromptNeverReachesTheModel) {
  AddMod("m", [](Registrar& on) {
    on.Event<UserPromptSubmit>(
        {{"prompt", "bad"}}, [](const UserPromptSubmit&) { return UserPromptSubmit::Block("no"); });
  });
  const RunResult blocked = Run("bad");
  EXPECT_EQ(blocked.status, RunStatus::kBlocked);
  EXPECT_EQ(blocked.error->message, "no");
  EXPECT_EQ(Run("good").status, RunStatus::kCompleted);
  EXPECT_EQ(UserText(), "good");
}

TEST_F(Loop, StopCanBeBlockedEightTimesInARun) {
  std::vector<bool> active;
  AddMod("m", [&](Registrar& on) {
    on.Event<Stop>(
        [&](const Stop& e) { return active.push_back(e.stop_hook_active), Stop::Block("more"); });
  });
  const RunResult result = Run();
  EXPECT_EQ(result.status, RunStatus::kCompleted);
  EXPECT_EQ(result.num_turns, 9);
  EXPECT_THAT(Logged<NoticeLogged>().at(0).text, HasSubstr("blocked 8 times"));
  Run();
  EXPECT_EQ(std::ranges::count(active, false), 2);
  EXPECT_FALSE(active.at(9));
}

TEST_F(Loop, AModelErrorRaisesStopFailureInThePlaceOfStop) {
  Strings raised;
  AddMod("m", [&](Registrar& on) {
    on.Event<Stop>([&](const Stop&) { return raised.emplace_back("Stop"), std::nullopt; });
    on.Event<StopFailure>(
        [&](const StopFailure& e) { return raised.push_back(e.error_details), std::nullopt; });
  });
  replies = {ModelError{ErrorCode::kOverloaded, "busy"}};
  const RunResult result = Run();
  EXPECT_EQ(result.status, RunStatus::kFailed);
  EXPECT_EQ(result.error->code, ErrorCode::kOverloaded);
  EXPECT_THAT(raised, ElementsAre("busy"));
}

TEST_F(Loop, ACutReplyFailsTheRunAndKeepsItsText) {
  replies = {Reply{{Text{"half"}}, StopReason::kMaxTokens}};
  const RunResult result = Run();
  EXPECT_EQ(result.error->code, ErrorCode::kMaxOutputTokens);
  EXPECT_EQ(result.result, "half");
}

TEST_F(Loop, ARefusedReplyIsDroppedAndNoneOfItsCallsRuns) {
  replies = {Reply{{Use("a", "change")}, StopReason::kRefusal}};
  EXPECT_EQ(Run().error->code, ErrorCode::kModelRefused);
  EXPECT_THAT(ran, IsEmpty());
  EXPECT_EQ(Load().conversation.messages.size(), 1);
}

TEST_F(Loop, APausedReplyIsSentBackToGoOn) {
  replies = {Reply{{Text{"so far"}}, StopReason::kPaused}};
  EXPECT_EQ(Run().result, "done");
  EXPECT_EQ(requests.at(1).back().role, Role::kAssistant);
}

TEST_F(Loop, MissingAndRepeatedCallIdsAreMended) {
  replies = {Calls({Use("0", "look"), Use("0", "look"), Use("", "look")}),
             Calls({Use("0", "look"), Use("a b", "look")})};
  EXPECT_EQ(Run().status, RunStatus::kCompleted);
  EXPECT_EQ(Load().conversation.tool_use_ids.size(), 5);
  EXPECT_EQ(ran.size(), 5);
}

TEST_F(Loop, AModMayRouteAStepOrAnswerItItself) {
  AddMod("router", [](Registrar& on) {
    on.Event<TurnStep>({{"index", 0}},
                       [](const TurnStep&) { return TurnStep::Answer{Calls({Use("a", "look")})}; });
    on.Event<TurnStep>([](Host&, const TurnStep& e, Next<TurnStep> next) {
      TurnStep routed = e;
      routed.model = "rig/cheap";
      return next(routed);
    });
  });
  EXPECT_EQ(Run().num_turns, 2);
  EXPECT_EQ(ran.size(), 1);
  ASSERT_EQ(Logged<ModelRequested>().size(), 1);
  EXPECT_EQ(Logged<ModelRequested>()[0].model, "rig/cheap");
}

TEST_F(Loop, PostToolBatchSeesAllResultsAndMayEndTheRun) {
  Strings seen;
  AddMod("m", [&](Registrar& on) {
    on.Event<PostToolBatch>([&](const PostToolBatch& e) {
      for (const auto& call : e.tool_calls) seen.push_back(ToolResult{call.reply.content}.text());
      return PostToolBatch::Block("enough");
    });
  });
  replies = {Calls({Use("a", "look"), Use("b", "fail")})};
  EXPECT_EQ(Run().status, RunStatus::kBlocked);
  EXPECT_THAT(seen, ElementsAre("ok", "it broke"));
  EXPECT_EQ(requests.size(), 1);
  EXPECT_THAT(UserText(), HasSubstr("enough"));
}

TEST_F(Loop, AllThatTheModelSeesIsInTheLogOnce) {
  AddMod("m", [](Registrar& on) {
    on.Tool({.name = "say", .run = [](Host&, const ToolInvocation&) -> Task<ToolResult> {
               co_return ToolResult::Success("RESULT");
             }});
  });
  replies = {Calls({Use("a", "say", {{"text", "INPUT"}})}), Says("ANSWER")};
  Run("PROMPT");
  Run("again");
  for (const char* text : {"PROMPT", "INPUT", "RESULT", "ANSWER"}) {
    EXPECT_EQ(std::ranges::count_if(Log(),
                                    [&](const Record& record) {
                                      return RecordToJson(record).dump().find(text) !=
                                             std::string::npos;
                                    }),
              1)
        << text;
  }
}

}  // namespace
}  // namespace modrail::test
