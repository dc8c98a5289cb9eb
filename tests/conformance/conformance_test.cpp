// The bus's behaviour, which is the same for each way of writing a mod. Every session is replayed.

#include "tests/support/await.hpp"
#include "tests/support/program.hpp"

namespace modrail::test {
namespace {

struct Way {
  const char* name;
  const char* program;
  const char* flag;
};

class BusConformance : public Program, public testing::WithParamInterface<Way> {
 public:
  BusConformance() { replays = false; }

  Ended Modrail(const std::string& arguments) {
    return Shell("TOKEN=hunter2-hunter2 " + std::string(GetParam().program) + " " + arguments);
  }

  // The model makes one call, unless the case is about Stop.
  Ended Run(const std::string& name, bool calls = true, const std::string& more = "go") {
    return Play(
        name,
        calls
            ? R"([{"tool_calls": [{"id": "c", "name": "Bash", "input": {"command": "echo model >> ran"}}]}, {"text": "done"}])"
            : R"([{"text": "done"}])",
        more);
  }

  Ended Play(const std::string& name, const std::string& replies, const std::string& more = "go") {
    project.Write("case", name);
    project.Write("model.json", replies);
    session_ = "s" + std::to_string(++sessions_);
    return Modrail("run --model script/model.json --permission-mode bypassPermissions --session " +
                   session_ + " " + GetParam().flag + " " + more);
  }

  Strings Column(const std::string& type, const std::string& field) {
    return Sql(log(), "SELECT payload ->> '" + field + "' FROM events WHERE session_id = '" +
                          session_ + "' AND type = '" + type + "' ORDER BY seq");
  }
  Strings Notices() { return Column("notice.logged", "text"); }
  std::string Ran() { return project.Has("ran") ? project.Read("ran") : ""; }

  void TearDown() override {
    const std::string before = Ran();
    const Ended replayed = Modrail("replay " + session_);
    EXPECT_EQ(replayed.status, 0) << replayed.out << replayed.error;
    EXPECT_EQ(Ran(), before);
  }

 private:
  int sessions_ = 0;
  std::string session_;
};

TEST_P(BusConformance, HandlersWrapEachOtherInOrderAndMatchersSelect) {
  EXPECT_EQ(Run("order").status, 0);
  EXPECT_THAT(Notices(), ElementsAre("a in", "b in", "b out", "a out"));
  EXPECT_EQ(Ran(), "model\n");
  EXPECT_THAT(Column("handler.acted", "mod"), Not(testing::Contains("subject")));
}

TEST_P(BusConformance, RulesSelectCallsAndTheShellParserTellsTheirCommands) {
  const Ended refused = Run("misspelt");
  EXPECT_THAT(refused.error, HasSubstr(R"x(the rule "bash(ls)" names no tool; write Bash)x"));
  EXPECT_EQ(Ran(), "");
  Play("shell", R"([
    {"tool_calls": [{"name": "Bash", "input": {"command": "ls $X >out; env git -C none push -nf"}}]},
    {"tool_calls": [{"name": "Bash", "input": {"command": "echo git push; false"}}]},
    {"tool_calls": [{"name": "Write", "input": {"file_path": "kept", "content": ""}}]},
    {"tool_calls": [{"name": "Bash", "input": {"command": "mkdir src; cd src"}}]},
    {"tool_calls": [{"name": "Write", "input": {"file_path": "refused", "content": ""}}]},
    {"text": "done"}])");
  EXPECT_THAT(Notices(), ElementsAre("ls - >out ?", "env -", "git push -n --dry-run -f --force",
                                     "git failed"));
  EXPECT_THAT(Column("call.denied", "reason"), ElementsAre("selected"));
  EXPECT_TRUE(project.Has("kept"));
  EXPECT_FALSE(project.Has("src/refused"));
}

TEST_P(BusConformance, ARewriteReachesTheToolAndIsTraced) {
  Run("rewrite");
  EXPECT_EQ(Ran(), "rewritten\n");
  EXPECT_THAT(Modrail("why s1 c").out, HasSubstr("the mod subject rewrote tool.call"));
}

TEST_P(BusConformance, ChangingAPinnedFieldIsAFailure) {
  Run("pinned");
  EXPECT_EQ(Ran(), "");
  EXPECT_THAT(Column("handler.failed", "message"), ElementsAre(HasSubstr("pinned field \"tool\"")));
}

TEST_P(BusConformance, AnAnswerHidesTheTool) {
  Run("answer");
  EXPECT_EQ(Ran(), "");
  EXPECT_THAT(Column("call.answered", "result"), ElementsAre(HasSubstr("from the mod")));
}

TEST_P(BusConformance, NextTwiceRunsTheToolTwice) {
  Run("retry");
  EXPECT_EQ(Ran(), "model\nmodel\n");
}

TEST_P(BusConformance, AFailureBeforeNextRefusesAndIsShownAndCounted) {
  const Ended ended = Run("early", true, "--output-format json go");
  EXPECT_EQ(Ran(), "");
  EXPECT_EQ(ended.json()["mod_failures"]["subject"], 1);
  EXPECT_THAT(ended.error, HasSubstr("it broke"));
  EXPECT_THAT(Column("call.denied", "by"), ElementsAre("subject"));
}

TEST_P(BusConformance, AWrongShapeIsAFailure) {
  Run("shape");
  EXPECT_EQ(Ran(), "");
  EXPECT_THAT(Column("handler.failed", "message"), ElementsAre(HasSubstr("wrong shape")));
}

TEST_P(BusConformance, AfterNextTheResultStands) {
  Run("late");
  EXPECT_EQ(Ran(), "model\n");
  EXPECT_THAT(Column("handler.failed", "sequel"), ElementsAre("kept"));
  EXPECT_THAT(Column("call.denied", "by"), IsEmpty());
}

TEST_P(BusConformance, ACatchAnswersOrPasses) {
  Run("caught");
  EXPECT_THAT(Column("call.denied", "reason"), ElementsAre("caught it"));
  Run("forgiven");
  EXPECT_EQ(Ran(), "model\n");
  EXPECT_THAT(Notices(), ElementsAre(HasSubstr("it broke")));
  EXPECT_THAT(Column("handler.failed", "sequel"), ElementsAre("caught"));
}

TEST_P(BusConformance, AHandlerIsSkippedUnderItsOwnCallButOthersSeeIt) {
  Run("frames");
  EXPECT_THAT(Notices(), ElementsAre("seen from engine", "seen from subject"));
  EXPECT_EQ(Ran(), "inner\nmodel\n");
}

TEST_P(BusConformance, AnExtensionCallMeetsTheRulesAndItsRefusalIsReturned) {
  Run("extension", false, "--disallowedTools 'Bash(touch *)' go");
  EXPECT_THAT(Notices(),
              ElementsAre("ok: one", StartsWith("deny: "), StartsWith("error: Exit code 3")));
  EXPECT_FALSE(project.Has("two"));
  EXPECT_THAT(Column("call.denied", "requestedBy"), ElementsAre("subject"));
}

TEST_P(BusConformance, WorkUnderASettledCallIsRefusedAndReportedOnce) {
  Run("settled", false);
  EXPECT_EQ(Ran(), "");
  EXPECT_THAT(Notices(), ElementsAre(HasSubstr("has already ended")));
  EXPECT_THAT(Column("handler.failed", "mod"), ElementsAre("engine"));
}

TEST_P(BusConformance, ANestedApprovalWaitsAcrossProcesses) {
  EXPECT_EQ(
      Run("approval", false, R"x(--settings '{"permissions": {"ask": ["Bash(touch *)"]}}' go)x")
          .status,
      3);
  const Json pending = Modrail("approvals --json").json().at(0);
  EXPECT_EQ(pending["requestedBy"], "subject");
  EXPECT_EQ(Ran(), "before\n");
  EXPECT_EQ(Modrail("approve s1 " + pending["tool_use_id"].get<std::string>()).status, 0);
  EXPECT_EQ(Modrail("resume s1").status, 0);
  EXPECT_EQ(Ran(), "before\nasked\n");
  EXPECT_THAT(Notices(), ElementsAre(StartsWith("ok"), StartsWith("ok")));
  EXPECT_THAT(Column("handler.failed", "mod"), IsEmpty());
}

TEST_P(BusConformance, AKillWithinAHandlerRepeatsNothing) {
  EXPECT_EQ(Run("kill", false).status, 137);
  EXPECT_EQ(Modrail("resume s1").status, 0);
  EXPECT_EQ(Ran(), "before\nkiller\nafter\n");
  EXPECT_THAT(Notices(), ElementsAre(StartsWith("ok"), StartsWith("error: Outcome unknown"),
                                     StartsWith("ok")));
}

TEST_P(BusConformance, AReplayNamesTheModThatChanged) {
  Run("rewrite");
  project.Write("case", "answer");
  const Json divergence = Modrail("replay s1 --json").json()["divergence"];
  EXPECT_EQ(divergence["mod"], "subject");
  EXPECT_EQ(divergence["tool_use_id"], "c");
  project.Write("case", "rewrite");
}

TEST_P(BusConformance, ABacktestPutsPastCallsToTheMod) {
  Run("none");
  project.Write("case", "rewrite");
  const Json changes = Modrail(std::string("backtest --json ") + GetParam().flag).json()["changes"];
  ASSERT_EQ(changes.size(), 1);
  EXPECT_EQ(changes[0]["after"], "rewrite");
  EXPECT_EQ(changes[0]["by"], "subject");
  project.Write("case", "none");
}

TEST_P(BusConformance, TheHostKeepsAStoreReachesTheWorldAndHidesTheEnvironment) {
  Run("host", false);
  Run("host", false);
  EXPECT_THAT(Notices(), ElementsAre("2 é bb [masked] 8"));
  EXPECT_EQ(Shell("grep -ral hunter2 ~/.local ~/.cache/modrail/sessions").out, "");
  const Ended other =
      Shell("TOKEN=another-token-2 " + std::string(GetParam().program) + " replay s2");
  EXPECT_THAT(other.out, HasSubstr("The environment variable TOKEN is not what it was"));
}

TEST_P(BusConformance, ATimerFiresAsAStationOfItsOwn) {
  Run("timer", false);
  EXPECT_THAT(Notices(), ElementsAre("rung"));
  EXPECT_THAT(Column("timer.fired", "mod"), ElementsAre("subject"));
}

TEST_P(BusConformance, AModAddsAToolAndACommand) {
  const Ended ended = Run("registers", false, "'/greet you all'");
  EXPECT_EQ(ended.out, "hello you all 42\n");
  EXPECT_EQ(ended.status, 7);
  EXPECT_THAT(Column("model.requested", "model"), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(
    , BusConformance,
    testing::Values(
        Way{"Linked", "modrail_with_subject", ""},
        Way{"SharedObject", "modrail", "--mod '" MODRAIL_BIN_DIR "/../mods/subject.so'"},
        Way{"TypeScript", "modrail", "--mod '" MODRAIL_SOURCE_DIR "/tests/conformance/subject.ts'"},
        Way{"Python", "modrail", "--mod '" MODRAIL_SOURCE_DIR "/tests/conformance/subject.py'"}),
    [](const auto& way) { return way.param.name; });

}  // namespace
}  // namespace modrail::test
