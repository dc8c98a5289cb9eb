#include "modrail/base/text.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {
namespace {

class Replaying : public Rig {
 public:
  Replaying() {
    AddMod("nests", [this](Registrar& on) {
      on.Event<PromptCompose>(
          [this](const PromptCompose&) { return PromptCompose::Answer{{prompt}}; });
      on.Event<PostToolUse>([this](Host& host, const PostToolUse& e,
                                   Next<PostToolUse> next) -> Task<PostToolUse::Answer> {
        for (const auto& [tool, text] : nested) co_await host.CallTool(tool, {{"text", text}});
        co_return co_await next(e);
      });
    });
    replies = {Calls({Use("a", "change")})};
  }

  ReplayReport Again() {
    const std::int64_t seq = Load().seq;
    ran.clear();
    requests.clear();
    std::vector<Mod> mods = runner_options.mods;
    mods.push_back(runner_options.builtin_mods.at(0));
    ReplayReport report =
        Await(loop,
              Replay(runner_options.store, session_options.id,
                     {[&](const SessionOpened&) -> Result<std::vector<Mod>> { return mods; }}))
            .value();
    EXPECT_TRUE(ran.empty() && requests.empty() && Load().seq == seq);
    return report;
  }

  std::string Differs() {
    const Divergence found = Again().divergence.value();
    return Concat(Log().at(found.seq - 1).type(), " ", found.event, " ", found.mod, " ",
                  found.tool_use_id.value_or("-").substr(0, 4), " ", DumpJson(found.recorded),
                  " / ", DumpJson(found.now));
  }

  std::string prompt = "Be brief.";
  std::vector<std::pair<std::string, std::string>> nested{{"change", "one"}, {"change", "two"}};
};

TEST_F(Replaying, EachChangeOfAModIsFoundWhereItFirstShows) {
  Run();
  EXPECT_FALSE(Again().divergence);
  EXPECT_EQ(Again().effects, 5);
  const auto recorded = nested;

  nested[0].first = "look";
  EXPECT_THAT(
      Differs(),
      testing::MatchesRegex(
          R"(call.requested classic.PostToolUse nests ext_ .*"tool":"change".* / .*"tool":"look".*)"));
  nested = recorded;
  nested[1].second = "twp";
  EXPECT_THAT(Differs(), testing::MatchesRegex(R"(call.requested .*"two".* / .*"twp".*)"));
  nested = recorded;
  nested.emplace_back("look", "three");
  EXPECT_THAT(Differs(),
              testing::MatchesRegex(R"(call.answered classic.PostToolUse nests .* / .*"three".*)"));
  nested.resize(1);
  EXPECT_THAT(Differs(), testing::MatchesRegex(
                             R"(call.requested classic.PostToolUse nests .*"two".* / null)"));
  nested = recorded;
  prompt.back() = '!';
  EXPECT_THAT(Differs(), testing::MatchesRegex(
                             R"(handler.acted prompt.compose nests - .*brief\..* / .*brief!.*)"));
}

TEST_F(Replaying, ANewGuardIsNamedWithTheCallAlsoInARunThatCrashed) {
  Run();
  AddMod("guard", [](Registrar& on) {
    on.Event<PreToolUse>([](const PreToolUse&) { return PreToolUse::Deny("no"); });
  });
  EXPECT_THAT(Differs(), StartsWith("tool.started classic.PreToolUse guard a "));
  ForkAt(LastSeqOf<ToolStarted>());
  EXPECT_THAT(Differs(), StartsWith("tool.started classic.PreToolUse guard a "));
}

TEST_F(Replaying, EveryPrefixAndItsForkThatWentOnIsClean) {
  Run();
  for (std::int64_t seq = Load().seq; seq > 0; --seq) {
    ForkAt(seq, "s");
    EXPECT_FALSE(Again().divergence) << seq;
    (Load().run ? Resume() : TryRun()).value();
    EXPECT_FALSE(Again().divergence) << seq;
  }
}

TEST_F(Replaying, ParallelCallsFinishInTheirRecordedOrderWhicheverOfTheSixThatWas) {
  std::string finished;
  runner_options.mods.clear();
  AddMod("counts", [&](Registrar& on) {
    finished.clear();
    on.Event<PostToolUse>(
        [&](Host& host, const PostToolUse& e, Next<PostToolUse> next) -> Task<PostToolUse::Answer> {
          co_await host.CallTool("change", {{"text", finished += e.tool_use_id}});
          co_return co_await next(e);
        });
  });
  std::array delays{0, 25, 50};
  do {
    session_options.id += "x";
    replies = {Calls({Use("a", "look", {{"ms", delays[0]}}), Use("b", "look", {{"ms", delays[1]}}),
                      Use("c", "look", {{"ms", delays[2]}})})};
    Run();
    const std::string live = std::exchange(finished, "");
    EXPECT_FALSE(Again().divergence);
    EXPECT_EQ(finished, live);
  } while (std::ranges::next_permutation(delays).found);
}

TEST_F(Replaying, AnEffectThatIsAskedForOtherwiseOrNoLongerIsADivergence) {
  std::optional<std::string> file = "a";
  AddMod("reads", [&](Registrar& on) {
    on.Event<Stop>([&](Host& host, const Stop& e, Next<Stop> next) -> Task<Feedback> {
      if (file)
        (void)co_await host.Perform(
            {"read", *file, true, []() -> Task<Result<Json>> { co_return Json(1); }});
      co_return co_await next(e);
    });
  });
  Run();
  for (const auto& other : {std::optional<std::string>("b"), std::optional<std::string>()}) {
    file = other;
    EXPECT_THAT(Differs(), StartsWith("effect.finished classic.Stop reads"));
  }
}

TEST_F(Replaying, EachRequestIsRebuiltAsItWasSent) {
  Run();
  Session session = Open();
  Await(loop, session.Compact()).value();
  Await(loop, session.Run("more")).value();
  Await(loop, session.Close()).value();
  std::vector<std::vector<Message>> rebuilt;
  for (const Record& record : Log()) {
    if (record.As<ModelRequested>() == nullptr) continue;
    const RebuiltRequest request =
        Await(loop, RebuildRequest(store(), "s", record.seq + 1)).value();
    EXPECT_TRUE(request.exact);
    rebuilt.push_back(request.messages);
  }
  EXPECT_EQ(rebuilt, requests);
}

TEST_F(Replaying, ACallsStoryHasItsExtensionCallsAsATree) {
  Run();
  const CallStory story = Await(loop, ExplainCall(store(), "s", "a")).value().second;
  EXPECT_EQ(story.records.size(), 3);
  ASSERT_EQ(story.calls.size(), 2);
  EXPECT_EQ(story.calls[1].outcome->text(), "two");
  EXPECT_EQ(Await(loop, ExplainCall(store(), "s", story.calls[0].tool_use_id))
                .value()
                .second.requested_by,
            "nests");
}

class Backtesting : public Rig {
 public:
  Backtesting() {
    AddMod("old", [](Registrar& on) {
      on.Event<PreToolUse>({{"input.text", "bad"}},
                           [](const PreToolUse&) { return PreToolUse::Deny("old says no"); });
      on.Event<PreToolUse>({{"input.text", "risky"}},
                           [](const PreToolUse&) { return PreToolUse::Ask("sure?"); });
    });
    replies = {Calls({Use("a", "change", {{"text", "fine"}}), Use("b", "change", {{"text", "bad"}}),
                      Use("c", "change", {{"text", "risky"}}), Use("d", "none")})};
    Run();
    Answer("c", false).value();
    Resume().value();
    ran.clear();
  }

  Strings Try(const std::string& name, std::function<void(Registrar&)> body, Strings events = {}) {
    const std::vector<Mod> mods{{name, [&](Registrar& on, const Json&) { body(on); }},
                                runner_options.builtin_mods.at(0)};
    const std::int64_t seq = Load().seq;
    report = {};
    Await(
        loop,
        Backtest(runner_options.store, "s",
                 {.mods_for = [&](const std::string&) -> Result<std::vector<Mod>> { return mods; },
                  .more_events = events},
                 report))
        .value();
    EXPECT_TRUE(ran.empty() && Load().seq == seq);
    Strings changes;
    for (const Finding& each : report.changes)
      changes.push_back(Concat(each.tool_use_id.value_or(each.event), " ", EnumName(each.before),
                               ">", EnumName(each.after), " ", each.by,
                               each.first ? " first" : ""));
    return changes;
  }

  BacktestReport report;
};

TEST_F(Backtesting, ACandidateIsAddedUnlessItHasTheNameAndAPersonsRefusalStands) {
  const auto asks = [](Registrar& on) {
    on.Event<ToolCheck>([](const ToolCheck&) { return ToolCheck::Ask("all"); });
  };
  EXPECT_THAT(Try("new", asks), ElementsAre("a allow>ask new first"));
  EXPECT_EQ(report.decisions, 3);
  EXPECT_THAT(Try("old", [](Registrar&) {}), ElementsAre("b deny>allow old first"));
}

TEST_F(Backtesting, RewritesVetoesPromptsAndOtherEventsCount) {
  EXPECT_THAT(Try("new", [](Registrar& on) { on.Veto([](const ToolCheck&) { return "never"; }); }),
              ElementsAre("a allow>deny new first"));
  const auto meddles = [](Registrar& on) {
    on.Event<PreToolUse>(
        [](const PreToolUse&) { return PreToolUse::Answer{.updated_input = Json::object()}; });
    on.Event<UserPromptSubmit>(
        [](const UserPromptSubmit&) { return UserPromptSubmit::Block("no"); });
    on.Event<Stop>([](const Stop&) { return Stop::Block("more"); });
  };
  EXPECT_THAT(Try("new", meddles),
              ElementsAre("classic.UserPromptSubmit allow>deny new first", "a allow>rewrite new",
                          "classic.Stop allow>deny new"));
  EXPECT_EQ(Try("new", meddles, {"classic.PostToolUse"}).back(), "a allow>rewrite new");
}

TEST_F(Backtesting, AFailureIsNoRefusalAndWhatNeedsAToolIsUndetermined) {
  const auto troubled = [](Registrar& on) {
    on.Event<PreToolUse>(
        [](Host& host, const PreToolUse& e, Next<PreToolUse>) -> Task<PreToolUse::Answer> {
          if (e.tool_use_id == "a") throw std::runtime_error("broken");
          if (e.tool_use_id == "b") co_await host.CallTool("change", Json::object());
          if (e.tool_use_id == "c") (void)co_await host.Complete("well?");
          co_return PreToolUse::Deny("no");
        });
  };
  EXPECT_THAT(Try("new", troubled), IsEmpty());
  EXPECT_THAT(report.failures, ElementsAre(testing::Field(&Finding::reason, "broken")));
  EXPECT_THAT(report.undetermined,
              ElementsAre(testing::Field(&Finding::reason, "it needs the tool change"),
                          testing::Field(&Finding::reason, "it needs a model")));
}

TEST_F(Backtesting, ASessionsDecisionsAreMadeOneAfterAnother) {
  Strings order;
  Try("new", [&](Registrar& on) {
    on.Event<PreToolUse>(
        [&](Host&, const PreToolUse& e, Next<PreToolUse> next) -> Task<PreToolUse::Answer> {
          order.push_back(e.tool_use_id + " in");
          co_await Delay(5ms);
          order.push_back(e.tool_use_id + " out");
          co_return co_await next(e);
        });
  });
  // The call that waited for an approval met the gates again when the run was resumed.
  EXPECT_THAT(order,
              ElementsAre("a in", "a out", "b in", "b out", "c in", "c out", "c in", "c out"));
}

TEST_F(Backtesting, TellsWhichHandlersNeverFiredAndWhy) {
  Try("new", [](Registrar& on) {
    const auto pass = [](const ToolCall&) { return std::nullopt; };
    on.Event<ToolCall>({{"tool", "change"}, {"input.text", Regex("^x")}}, pass);
    on.Event<ToolCall>({{"tool", "other"}}, pass);
    on.Event<ToolCall>({{"input.text", "fine"}}, pass);
  });
  Strings uses;
  for (const ListenerUse& use : report.listeners) {
    if (use.owner == "new")
      uses.push_back(Concat(use.description, " ", use.offers, " ", use.firings));
  }
  EXPECT_THAT(uses, ElementsAre(R"(tool.call {tool: "change", input.text: /^x/} 3 0)",
                                R"(tool.call {tool: "other"} 0 0)",
                                R"(tool.call {input.text: "fine"} 3 1)"));
}

}  // namespace
}  // namespace modrail::test
