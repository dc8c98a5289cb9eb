#include "modrail/mods/builtin.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {
namespace {

class Subagents : public Rig {
 public:
  Subagents() {
    AddMod("types", [this](Registrar& on) { on.Agent(helper); });
    runner_options.builtin_mods.push_back(mods::Agents());
    replies = {Calls({Delegate("a")})};
    other_replies["child"] = {Calls({Use("c", "change", {{"text", "child"}})}), Says("helped")};
  }

  static ToolUse Delegate(std::string id, Json more = Json::object()) {
    more.emplace("subagent_type", "helper");
    more.emplace("prompt", "help");
    return Use(std::move(id), "Agent", std::move(more));
  }

  void AskAbout(const std::string& text) {
    AddMod("gate", [=](Registrar& on) {
      on.Event<ToolCheck>({{"input.text", text}},
                          [](const ToolCheck&) { return ToolCheck::Ask("sure?"); });
    });
  }

  SessionState Child(std::size_t index = 0) {
    return Await(loop, LoadSession(store(), Logged<AgentSpawned>().at(index).agent_id)).value();
  }

  AgentDefinition helper{.name = "helper", .description = "Helps.", .model = "rig/child"};
};

TEST_F(Subagents, OneIsAChildSessionWithStationsOfItsOwn) {
  Strings raised;
  AddMod("watch", [&](Registrar& on) {
    on.Pattern("*", [&, child = on.session().agent.has_value()](const JsonEvent& e) {
      if (child || e.name == "agent.spawn") raised.push_back(e.name);
      return std::nullopt;
    });
    on.Event<SubagentStart>(
        [](const SubagentStart& e) { return Briefing{{"you are a " + e.agent_type}}; });
    on.Event<SubagentStop>({{"stop_hook_active", false}},
                           [](const SubagentStop&) { return SubagentStop::Block("more"); });
  });
  other_replies["child"] = {Says("first"), Says("helped")};
  Run();
  std::erase_if(raised, [](const std::string& name) {
    return name == "tool.offer" || name == "context.check" || name == "session.append" ||
           name == "session.measure" || name == "tool.describe" || name == "agent.offer" ||
           name == "state.get";
  });
  EXPECT_THAT(raised, ElementsAre("agent.spawn", "session.start", "prompt.assemble",
                                  "classic.SubagentStart", "prompt.attachment", "prompt.context",
                                  "turn.start", "prompt.compose", "turn.step",
                                  "classic.SubagentStop", "prompt.attachment", "turn.step",
                                  "classic.SubagentStop", "turn.complete", "session.end"));
  EXPECT_EQ(Told("a"), "helped");
  EXPECT_THAT(TextOf(Child().conversation.messages[0].content),
              AllOf(StartsWith("help"), HasSubstr("you are a helper")));
  EXPECT_EQ(Child().agent, (AgentIdentity{"helper", "s", "s", "agents"}));
  session_options.id = Logged<AgentSpawned>().at(0).agent_id;
  EXPECT_THAT(Failure(TryRun()), HasSubstr(R"(runs only within "s")"));
}

TEST_F(Subagents, ThoseOfOneBatchRunTogetherAndAreListed) {
  int inside = 0;
  Strings listed;
  AddMod("meet", [&](Registrar& on) {
    on.Event<SubagentStart>(
        [&](Host& host, const SubagentStart&, Next<SubagentStart>) -> Task<Briefing> {
          ++inside;
          while (inside < 2 && host.session().mode == SessionMode::kLive) co_await Delay(1ms);
          co_return Briefing();
        });
    on.Event<Stop>([&](Host& host, const Stop& e, Next<Stop> next) -> Task<Feedback> {
      const auto agents = (co_await host.ListAgents()).value();
      for (const AgentInfo& agent : agents) listed.push_back(agent.type + " " + agent.status);
      co_return co_await next(e);
    });
  });
  replies = {Calls({Delegate("a"), Delegate("b")})};
  EXPECT_THAT(Run().mod_failures, IsEmpty());
  EXPECT_THAT(listed, ElementsAre("main running", "helper completed", "helper completed"));
}

TEST_F(Subagents, AReadBehindOneWaitsForIt) {
  replies = {Calls({Delegate("a"), Use("b", "look", {{"text", "reads"}})})};
  Run();
  EXPECT_THAT(ran, ElementsAre("child", "reads"));
  EXPECT_THAT(
      Failure(Await(loop, ForkSession(store(), {Logged<AgentSpawned>().at(0).agent_id, 3}))),
      HasSubstr(R"(fork "s")"));
}

TEST_F(Subagents, TheTimeThatOneTakesIsInItsParentsLogBeforeItEnds) {
  session_options.settings.limits.time_ms = 20'000;
  other_replies["child"][0] = Calls({Use("c", "change", {{"ms", 700}})});
  Run();
  ForkAt(LastSeqOf<AgentFinished>() - 1);
  EXPECT_GT(Load().run->duration_ms, 200);
}

TEST_F(Subagents, DepthIsBounded) {
  runner_options.agent_depth_max = 2;
  other_replies["child"] = {Calls({Delegate("c")})};
  Run();
  EXPECT_EQ(Await(loop, store().List()).value().size(), 3);
  EXPECT_THAT(DumpJson(ToJson(requests.at(3))), HasSubstr("nested 2 deep at most"));
}

TEST_F(Subagents, ASpawnMayBeRefusedOrChangedAndABadOneIsExplained) {
  AddMod("guard", [](Registrar& on) {
    on.Event<AgentSpawn>(
        [](Host&, const AgentSpawn& e, Next<AgentSpawn> next) -> Task<AgentSpawn::Answer> {
          if (e.prompt == "bad") co_return AgentSpawn::Deny("no");
          AgentSpawn changed = e;
          if (e.prompt == "cheap") changed.model = "rig/cheap";
          co_return co_await next(changed);
        });
  });
  other_replies["cheap"] = {Says("cheaply")};
  replies = {Calls({Delegate("a", {{"prompt", "bad"}}), Delegate("b", {{"prompt", "cheap"}}),
                    Delegate("c", {{"subagent_type", "nobody"}}),
                    Delegate("d", {{"model", "rig/cheap"}})})};
  Run();
  EXPECT_EQ(Told("a"), "error: No subagent was started: no");
  EXPECT_EQ(Told("b"), "cheaply");
  EXPECT_THAT(Told("c"), HasSubstr("the types are: Explore, Plan, general-purpose, helper"));
  EXPECT_THAT(Told("d"), HasSubstr("only name one of the user's roles"));
}

TEST_F(Subagents, OneHasOnlyItsToolsAndCannotGainOthersThroughItsOwnSubagent) {
  helper.tools = {{"lo*", "Agent"}};
  AddMod("roles", [](Registrar& on) { on.Role("low", {"rig/grandchild"}); });
  other_replies["grandchild"] = other_replies["child"];
  other_replies["child"] = {
      Calls({Use("c", "change"),
             Delegate("d", {{"subagent_type", "general-purpose"}, {"model", "low"}})})};
  Run();
  EXPECT_THAT(ran, IsEmpty());
  EXPECT_EQ(Child().configuration.tools.size(), 2);
}

TEST_F(Subagents, OneBeginsWithItsParentsStateAndDirectoryAndItsFailuresAreCounted) {
  std::string seen;
  AddMod("m", [&](Registrar& on) {
    on.Event<AgentSpawn>(
        [](Host& host, const AgentSpawn& e, Next<AgentSpawn> next) -> Task<AgentSpawn::Answer> {
          (co_await host.SetState("k", "kept")).value();
          (co_await host.ChangeDirectory("/usr")).value();
          co_return co_await next(e);
        });
    on.Event<SubagentStart>([&](Host& host, const SubagentStart&,
                                Next<SubagentStart>) -> Task<Briefing> {
      seen = (co_await host.GetState("k")).value().value.get<std::string>() + host.cwd().string();
      throw std::runtime_error("broken");
    });
  });
  EXPECT_THAT(Run().mod_failures, ElementsAre(testing::Pair("m", 1)));
  EXPECT_EQ(seen, "kept/usr");
}

TEST_F(Subagents, AnApprovalWithinOneSuspendsTheRunAndIsAskedOnce) {
  AskAbout("gated");
  other_replies["child"][0] =
      Calls({Use("c", "change", {{"text", "charge"}}), Use("d", "change", {{"text", "gated"}})});
  replies = {Calls({Delegate("a"), Delegate("b")})};
  EXPECT_EQ(Run().error->code, ErrorCode::kApprovalNeeded);
  const auto pending = Await(loop, ListApprovals(store())).value();
  ASSERT_EQ(pending.size(), 2);
  EXPECT_EQ(pending[0].root_session_id, "s");
  EXPECT_THAT(Failure(Answer("d", true)), HasSubstr("several subagents"));
  Await(loop, AnswerApproval(store(), pending[0].session_id, "d", {true})).value();
  EXPECT_EQ(Resume().value().status, RunStatus::kSuspended);
  Answer("d", false).value();
  EXPECT_EQ(Resume().value().status, RunStatus::kCompleted);
  EXPECT_THAT(ran, ElementsAre("charge", "charge", "gated"));
  EXPECT_EQ(Told("a") + Told("b"), "helpedhelped");
}

TEST_F(Subagents, CancellingTheParentEndsOneThatIsRunningOrWaiting) {
  other_replies["child"][0] = Calls({Use("c", "change", {{"text", "slow"}, {"ms", 3'600'000}})});
  session_options.subscriber.on_agent_record = [this](const std::string&, const Record& record) {
    if (record.As<ToolStarted>() != nullptr) InBackground(CancelRun(runner_options.store, "s"));
  };
  EXPECT_EQ(Run().status, RunStatus::kCancelled);
  EXPECT_EQ(Child().run->status, RunStatus::kCancelled);

  AskAbout("slow");
  session_options.id = "waits";
  Run();
  Await(loop, CancelRun(runner_options.store, "waits")).value();
  EXPECT_EQ(Child().run->status, RunStatus::kCancelled);
  EXPECT_THAT(Await(loop, ListApprovals(store())).value(), IsEmpty());
}

TEST_F(Subagents, PreemptReachesInside) {
  AddMod("preempts", [this](Registrar& on) {
    on.Event<PostToolUse>({{"tool", "change"}},
                          [this](Host& host, const PostToolUse& e,
                                 Next<PostToolUse> next) -> Task<PostToolUse::Answer> {
                            if (host.session().mode == SessionMode::kLive)
                              (co_await PreemptRun(store(), "s")).value();
                            co_return co_await next(e);
                          });
  });
  EXPECT_EQ(Run().error->code, ErrorCode::kPreempted);
  EXPECT_EQ(Child().run->status, RunStatus::kSuspended);
  Resume().value();
  EXPECT_EQ(Told("a"), "helped");
}

TEST_F(Subagents, InAForkOneThatWasOpenHasAnUnknownOutcomeAndIsLeftAlone) {
  AskAbout("child");
  Run();
  ForkAt(LastSeqOf<RunSuspended>());
  EXPECT_THAT(Pending(), IsEmpty());
  EXPECT_EQ(Resume().value().status, RunStatus::kCompleted);
  EXPECT_THAT(Told("a"), StartsWith("error: Outcome unknown"));
  EXPECT_EQ(Child().run->status, RunStatus::kSuspended);
}

TEST_F(Subagents, AllShareOneBudgetAcrossLegsAndEachMayHaveItsOwnTurns) {
  AddMod("prices", [](Registrar& on) {
    for (const char* model : {"rig/model", "rig/child"}) on.Price(model, {.input = 1});
  });
  const auto costing_a_dollar = [](Reply reply) { return reply.usage = Usage{1'000'000}, reply; };
  replies = {costing_a_dollar(Calls({Delegate("a"), Delegate("b")})),
             costing_a_dollar(Says("done"))};
  other_replies["child"].assign(20, costing_a_dollar(Calls({Use("", "look")})));
  helper.max_turns = 5;
  session_options.settings.limits = {.cost_usd = 5, .suspend = true};
  EXPECT_EQ(Run().error->code, ErrorCode::kMaxCost);
  const std::size_t made = requests.size();
  EXPECT_THAT(made, testing::AnyOf(5, 6));  // One may have been on its way.
  EXPECT_EQ(Resume().value().error->code, ErrorCode::kMaxCost);
  EXPECT_EQ(requests.size(), made);

  session_options.settings.limits.cost_usd = 100;
  const RunResult result = Resume().value();
  EXPECT_EQ(result.cost_usd, 12);
  EXPECT_EQ(result.usage.input_tokens, 12'000'000);
  EXPECT_THAT(Told("a"), HasSubstr("limit of 5 turns"));
}

TEST_F(Subagents, RolesPickModelEffortAndPromptAndAnOwnPromptWins) {
  AddMod("roles", [](Registrar& on) {
    on.Role("main", {"rig/model", "high", "main's"});
    on.Role("subagent", {"rig/child", "low", "subagent's"});
    on.Role("own", {"rig/own", "max", "own's"});
    on.Event<Stop>([](Host& host, const Stop& e, Next<Stop> next) -> Task<Feedback> {
      (co_await host.Complete("well?", {}, "own")).value();
      co_return co_await next(e);
    });
  });
  session_options.settings.model.clear();
  other_replies = {{"child", {}}, {"own", {}}};
  helper = {.name = "helper", .prompt = "helper's", .model = "own"};
  replies = {Calls({Delegate("a")}),
             Calls({Delegate("b", {{"subagent_type", "general-purpose"}})})};
  Run();
  EXPECT_THAT(settings_asked,
              ElementsAre("model high main's", "own max helper's", "model high main's",
                          "child low subagent's", "model high main's", "own max own's"));

  session_options = {.id = "other",
                     .settings = {.root = scratch.path(), .system_prompt = "the run's"},
                     .role = "own"};
  settings_asked.clear();
  Run();
  EXPECT_EQ(settings_asked.at(0), "own max the run's");
  session_options.role = "nobody";
  EXPECT_THAT(Failure(TryRun()), HasSubstr(R"(no role "nobody")"));
}

}  // namespace
}  // namespace modrail::test
