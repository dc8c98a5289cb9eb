#include "modrail/base/text.hpp"
#include "modrail/mods/builtin.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {
namespace {

class Compaction : public Rig {
 public:
  Compaction() {
    AddMod("roles", [](Registrar& on) { on.Role("summary", {"rig/summary"}); });
    other_replies["summary"].assign(50, Says("<summary>"));
  }

  void Steps(int count, std::size_t bytes) {
    for (int i = 0; i < count; ++i)
      replies.emplace_back(
          Calls({Use("", "look", {{"text", Concat("<", i, ">", std::string(bytes, 'x'))}})}));
  }

  void UseContext(Json options) {
    runner_options.builtin_mods.push_back(mods::Context(std::move(options)));
  }

  RunResult Compact(const std::string& instructions = "") {
    Session session = Open();
    const RunResult result = Await(loop, session.Compact(instructions)).value();
    Await(loop, session.Close()).value();
    return result;
  }

  // Has a mod answer each compaction with what `choose` makes of the messages.
  void Choose(std::function<void(std::vector<Message>&)> choose) {
    AddMod("chooser", [=](Registrar& on) {
      on.Event<SessionCompact>([=](const SessionCompact& e) {
        SessionCompact::Answer answer{e.messages};
        choose(*answer.messages);
        return answer;
      });
    });
  }

  static std::string Dump(const std::vector<Message>& messages) {
    return DumpJson(ToJson(messages));
  }
};

TEST_F(Compaction, AThresholdRaisesItsStationsAndKeepsTheLatestMessages) {
  Strings raised;
  AddMod("watch", [&](Registrar& on) {
    on.Event<PreCompact>([&](const PreCompact& e) {
      return raised.push_back(e.trigger), PreCompact::Answer{.instructions = {"keep names"}};
    });
    on.Event<SessionCompact>([&](Host&, const SessionCompact& e,
                                 Next<SessionCompact> next) -> Task<SessionCompact::Answer> {
      raised.emplace_back("begins");
      const SessionCompact::Answer answer = co_await next(e);
      raised.emplace_back("ends");
      co_return answer;
    });
    on.Event<PostCompact>(
        [&](const PostCompact& e) { return raised.push_back(e.compact_summary), Observed(); });
    on.Event<SessionStart>({{"source", "compact"}},
                           [](const SessionStart&) { return Briefing{{"<again>"}}; });
  });
  UseContext({{"window_tokens", 5000}});
  Steps(9, 1000);
  EXPECT_EQ(Run().status, RunStatus::kCompleted);
  EXPECT_THAT(raised, ElementsAre("begins", "auto", "<summary>", "ends"));
  EXPECT_THAT(settings_asked,
              testing::Contains(AllOf(StartsWith("summary"), HasSubstr("keep names"))));
  EXPECT_THAT(Dump(requests.back()), AllOf(HasSubstr("<summary>"), HasSubstr("<6>"),
                                           HasSubstr("<again>"), Not(HasSubstr("<5>"))));
  EXPECT_EQ(Logged<ContextCompacted>().at(0).parts.size(), 2);
  EXPECT_EQ(Load().conversation.prefix_changed_at, 3);
}

TEST_F(Compaction, TheProvidersCountOutranksTheEstimate) {
  UseContext({{"window_tokens", 100'000}});
  Steps(1, 0);
  std::get<Reply>(replies[0]).usage = Usage{.cache_read_input_tokens = 90'000};
  Run();
  EXPECT_EQ(Logged<ContextCompacted>().size(), 1);
}

TEST_F(Compaction, AnOverflowCompactsOnceAndASummaryThatOverflowsIsAskedForWithLess) {
  AddMod("small", [this](Registrar& on) {
    on.Provider(
        {"small", [this](const ModelRequest& request, const TextSink&) -> Task<ModelResponse> {
           if (Dump(request.messages).size() > 4000)
             co_return ModelError{ErrorCode::kContextOverflow, "too long"};
           ran.push_back(request.tools.empty() ? "summary" : "step");
           co_return Says("fits");
         }});
  });
  runner_options.mods.erase(runner_options.mods.begin());
  Steps(6, 1500);
  Run();
  ran.clear();
  session_options.settings.model = "small/model";
  EXPECT_EQ(Run("<prompt>").result, "fits");
  EXPECT_THAT(ran, ElementsAre("summary", "step"));
  EXPECT_THAT(UserText(), testing::EndsWith("<prompt>"));
  EXPECT_EQ(Run(std::string(5000, 'x')).error->code, ErrorCode::kContextOverflow);
  EXPECT_EQ(Logged<CompactionStarted>().size(), 2);
  EXPECT_EQ(Run("never mind").result, "fits");
}

TEST_F(Compaction, AResultThatTheModelHasNotSeenIsKeptAndOneMovedOutStaysReadable) {
  UseContext({{"window_tokens", 10'000}, {"result_bytes_max", 30'000}});
  replies = {Calls({Use("a", "look", {{"text", std::string(31'000, 'a')}})}), Says("gap"),
             Calls({Use("b", "look", {{"text", std::string(20'000, 'b')}})}), Says("gap"),
             Says("done")};
  Run();
  EXPECT_EQ(Logged<ContextCompacted>().size(), 2);
  EXPECT_EQ(Told("a"), "(no result)");
  EXPECT_EQ(Told("b").size(), 20'000);
  runner_options.builtin_mods.back() = mods::Context();
  EXPECT_THAT(Call("ReadResult", {{"tool_use_id", "a"}}).text(), StartsWith("aaaa"));
}

TEST_F(Compaction, ASummaryThatWasCutShortIsNone) {
  other_replies["summary"].assign(9, Reply{{Text{"The user wants to"}}, StopReason::kMaxTokens});
  Run();
  EXPECT_THAT(Compact().error->message, HasSubstr("cut short"));
}

TEST_F(Compaction, OnRequestItIsARunWhoseResultIsTheSummary) {
  EXPECT_THAT(Compact().error->message, HasSubstr("nothing to summarise"));
  Run();
  EXPECT_EQ(Compact("<mine>").result, "<summary>");
  EXPECT_THAT(settings_asked.back(), HasSubstr("<mine>"));
  EXPECT_FALSE(Logged<ModelRequested>().back().prompt);
}

TEST_F(Compaction, ABlockOrAFailedSummaryLeavesTheConversationAndFailsOnlyWhatNeededIt) {
  other_replies["summary"].assign(9, ModelError{ErrorCode::kServerError, "down"});
  UseContext({{"window_tokens", 10}});
  Steps(1, 0);
  EXPECT_EQ(Run().status, RunStatus::kCompleted);
  EXPECT_EQ(Logged<CompactionFinished>().back().skipped, "the summary failed: down");

  runner_options.builtin_mods.pop_back();
  AddMod("blocks", [](Registrar& on) {
    on.Event<PreCompact>([](const PreCompact&) { return PreCompact::Block("not now"); });
  });
  EXPECT_EQ(Compact().status, RunStatus::kBlocked);
  replies.resize(3, ModelError{ErrorCode::kContextOverflow, "too long"});
  EXPECT_EQ(Run().error,
            (Error{ErrorCode::kContextOverflow, "too long; and nothing was compacted: not now"}));
  EXPECT_THAT(Logged<ContextCompacted>(), IsEmpty());
}

TEST_F(Compaction, ABlockHoldsAgainstAModThatWritesTheConversation) {
  Choose([](std::vector<Message>& messages) { messages.resize(1); });
  AddMod("blocks", [](Registrar& on) {
    on.Event<PreCompact>([](const PreCompact&) { return PreCompact::Block("not now"); });
  });
  Run();
  EXPECT_EQ(Compact().status, RunStatus::kBlocked);
  EXPECT_THAT(Logged<ContextCompacted>(), IsEmpty());
}

TEST_F(Compaction, NoCutThatAModProposesPartsACallFromItsResultEvenTwiceRunning) {
  replies = {Calls({Use("a", "look"), Use("b", "look")}), Calls({Use("c", "look")}), Says("one")};
  Run();
  const std::int64_t end = Load().seq;
  int dropped = 0;
  Choose([&](std::vector<Message>& messages) {
    for (auto i = std::ssize(messages); i-- > 0;) {
      if ((dropped >> i & 1) != 0) messages.erase(messages.begin() + i);
    }
    if (dropped % 5 == 0) std::ranges::reverse(messages);
    if (dropped % 7 == 0 && messages.size() > 2)
      messages.insert(messages.end(), {messages[1], messages[2]});
  });
  for (; dropped < 64; ++dropped) {
    ForkAt(end, "s");
    Compact();
    Compact();
    ASSERT_EQ(Run().status, RunStatus::kCompleted) << dropped;  // The model checks the pairs.
    EXPECT_EQ(requests.back().front().role, Role::kUser);
  }
}

TEST_F(Compaction, AModsCompactionHoldsAfterAResumeAndTheOldRecordsStay) {
  Choose([](std::vector<Message>& messages) {
    std::erase_if(messages, [](const Message& each) { return TextOf(each.content) == "CANARY"; });
  });
  Run("first");
  Run("CANARY");
  Session session = Open();
  Await(loop, session.Compact()).value();
  const std::int64_t compacted = session.state().seq;
  Await(loop, session.Run("next")).value();
  Await(loop, session.Close()).value();
  const std::vector<Message> live = requests.back();
  ForkAt(compacted);
  Run("next");
  EXPECT_EQ(requests.back(), live);
  EXPECT_THAT(Dump(live), AllOf(HasSubstr("first"), Not(HasSubstr("CANARY"))));
  EXPECT_EQ(Logged<RunStarted>().at(1).prompt, "CANARY");
  EXPECT_TRUE(Logged<HandlerActed>().at(0).after.is_null());
}

TEST_F(Compaction, InputDuringASlowSummaryIsHandledOnceWhereverTheRunIsKilled) {
  AddMod("meanwhile", [this](Registrar& on) {
    on.Event<TurnStep>(
        {{"purpose", "summary"}},
        [this](Host& host, const TurnStep& e, Next<TurnStep> next) -> Task<TurnStep::Answer> {
          if (host.session().id == "s" && host.session().mode == SessionMode::kLive)
            (co_await SteerRun(store(), "s", "<input>")).value();
          co_await Delay(host.session().id == "s" ? 250ms : 0ms);
          co_return co_await next(e);
        });
    on.Event<ContextCheck>([](const ContextCheck& e) {
      return ContextCheck::Answer{.compact = !e.new_results.empty()};
    });
  });
  Steps(1, 100);
  Run();
  const std::int64_t queued = LastSeqOf<SteerQueued>();
  for (std::int64_t seq = Load().seq; seq >= queued; --seq) {
    ForkAt(seq, "s");
    Resume().value();
    EXPECT_THAT(UserText(), testing::EndsWith("<summary><input>")) << seq;
    EXPECT_EQ(Logged<ContextCompacted>().size(), 1);
  }
}

TEST_F(Compaction, AnOversizedResultIsMovedOutAndCanBeReadInParts) {
  std::string whole;
  for (int i = 0; whole.size() < 12'000; ++i) whole += Concat("é", i);
  AddMod("large", [&](Registrar& on) {
    on.Tool({.name = "large", .run = [&](Host&, const ToolInvocation&) -> Task<ToolResult> {
               co_return ToolResult::Success(whole);
             }});
  });
  UseContext({{"result_bytes_max", 10'000}});
  replies = {Calls({Use("a", "large"), Use("b", "look")}), Says("done")};
  Run();
  EXPECT_THAT(Told("a"), AllOf(StartsWith("é0é1"), HasSubstr("call ReadResult"),
                               testing::SizeIs(testing::Lt(2200))));
  EXPECT_EQ(Told("b"), "ok");
  EXPECT_EQ(Load().conversation.prefix_changed_at, 0);
  std::string read;
  while (read.size() < whole.size()) {
    const std::string part =
        Call("ReadResult", {{"tool_use_id", "a"}, {"offset", read.size()}}).text();
    read += part.substr(0, part.rfind("\n["));
  }
  EXPECT_EQ(read, whole);
  EXPECT_TRUE(Call("ReadResult", {{"tool_use_id", "b"}}).is_error);
  EXPECT_THAT(Call("ReadResult", {{"tool_use_id", "a"}, {"offset", 1'000'000}}).text(),
              StartsWith("\n[The end"));
}

TEST_F(Compaction, ABatchHasABudgetTooAndTheLargestResultGoesFirst) {
  UseContext({{"batch_bytes_max", 15'000}});
  replies = {Calls({Use("a", "look", {{"text", std::string(8000, 'a')}}),
                    Use("b", "look", {{"text", std::string(9000, 'b')}})})};
  Run();
  ASSERT_EQ(Logged<ResultMoved>().size(), 1);
  EXPECT_EQ(Logged<ResultMoved>()[0].tool_use_id, "b");
}

TEST_F(Compaction, TheOldestImagesGiveWayToAMarkerAndVoidEarlierThinking) {
  AddMod("camera", [](Registrar& on) {
    on.Tool({.name = "photo", .run = [](Host&, const ToolInvocation& call) -> Task<ToolResult> {
               co_return ToolResult{{Image{"image/png", std::string(1000, call.tool_use_id[0])}}};
             }});
  });
  UseContext({{"image_bytes_max", 2500}});
  replies = {Calls({Use("a", "photo")}), Calls({Use("b", "photo")}), Calls({Use("c", "photo")})};
  Run();
  EXPECT_THAT(Told("a"), HasSubstr("An image was here"));
  EXPECT_THAT(Dump(requests.at(2)), HasSubstr("aaaa"));
  EXPECT_THAT(Dump(requests.at(3)),
              AllOf(Not(HasSubstr("aaaa")), HasSubstr("bbbb"), HasSubstr("cccc")));
  EXPECT_EQ(Load().conversation.prefix_changed_at, 7);
  EXPECT_EQ(Load().conversation.image_bytes, 2000);
}

}  // namespace
}  // namespace modrail::test
