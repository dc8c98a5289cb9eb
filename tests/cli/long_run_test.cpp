// The commands that reach a run from another process, and those for a damaged log.
#include <fstream>

#include "modrail/base/text.hpp"
#include "tests/support/program.hpp"

namespace modrail::test {
namespace {

class LongRun : public Program {
 public:
  static Json BashCall(const std::string& id, const std::string& command) {
    return {{"id", id}, {"name", "Bash"}, {"input", {{"command", command}}}};
  }
  void Script(const std::vector<Json>& calls, const std::string& file = "model.json") {
    project.Write(
        file,
        Json::array(
            {{{"tool_calls", calls}}, {{"text", "done"}}, {{"text", "more"}}, {{"text", "again"}}})
            .dump());
  }
  std::string Shown() { return Shell("modrail show s --json").out; }

  const std::string asking = "modrail run --model script/model.json --session s ";
  const std::string run = asking + "--permission-mode bypassPermissions ";
  const std::string when_started = " until [ -s started ]; do sleep 0.01; done; ";
};

TEST_F(LongRun, WithoutATerminalAnAskSuspendsAndAnyProcessAnswers) {
  Script({BashCall("a", "echo a >> witness"), BashCall("b", "echo b >> witness")});
  EXPECT_EQ(Shell("modrail approvals --json").out, "[]\n");
  const Ended first = Shell(asking + "go");
  EXPECT_EQ(first.status, 3);
  EXPECT_THAT(first.error, AllOf(HasSubstr("$ echo b >> witness"), HasSubstr("modrail approve s b"),
                                 HasSubstr("modrail resume s")));
  const Json pending = Shell("modrail approvals --json").json();
  EXPECT_EQ(pending[1]["input"]["command"], "echo b >> witness");
  EXPECT_EQ(Shell("modrail resume s --output-format json").json()["approvals"], pending);
  EXPECT_THAT(Shell(asking + "other").error, HasSubstr("is suspended"));
  EXPECT_THAT(Shell("modrail sessions").out, HasSubstr("suspended"));

  EXPECT_EQ(Shell("modrail approve s b; echo $?; modrail approve s b; echo $?; modrail deny s b; "
                  "echo $?; modrail deny s z; echo $?")
                .out,
            "Approved:\n  The model wants to use Bash:\n    $ echo b >> witness\n  Asked by "
            "permissions: no allow rule covers it\n0\n0\n1\n2\n");
  EXPECT_EQ(Shell("modrail deny s a --reason 'not today' --json").json()["changed"], true);
  EXPECT_EQ(Shell("modrail resume s").out, "done\n");
  EXPECT_EQ(project.Read("witness"), "b\n");
  EXPECT_THAT(Shown(), HasSubstr("not today"));
}

TEST_F(LongRun, ASuspendedRunCanBeAnsweredOnATerminalOrRefusedWholesale) {
  Script({BashCall("a", "touch made")});
  EXPECT_EQ(OnTerminal(asking + "--on-ask suspend go", {}).status, 3);
  EXPECT_EQ(Shell("modrail fork s --session t && modrail resume t --on-ask deny").status, 0);
  EXPECT_FALSE(project.Has("made"));
  EXPECT_EQ(OnTerminal("modrail resume s --on-ask prompt", {{"Allow?", "y\n"}}).status, 0);
  EXPECT_TRUE(project.Has("made"));
}

TEST_F(LongRun, ASubagentsQuestionIsAnsweredAndResumedUnderEitherName) {
  Script({{{"name", "Agent"}, {"input", {{"prompt", "help"}, {"subagent_type", "child"}}}}});
  project.Write(".claude/agents/child.md",
                "---\ndescription: Helps.\nmodel: script/child.json\n---\n");
  Script({BashCall("a", "touch made")}, "child.json");
  EXPECT_EQ(Shell(asking + "go").status, 3);
  const Json pending = Shell("modrail approvals --json").json();
  ASSERT_EQ(pending.size(), 1);
  const Ended resumed = Shell(
      Concat("modrail approve s a && modrail resume ", StringMember(pending[0], "session_id")));
  EXPECT_THAT(resumed.error, AllOf(testing::ContainsRegex("tool +\\[sub-....\\] Bash"),
                                   HasSubstr("[session s, 2 turns]")));
  EXPECT_TRUE(project.Has("made"));
}

TEST_F(LongRun, CancelFromAnotherProcessEndsItsChildrenAndAKillDoesToo) {
  Script({BashCall("a", "timeout 600 sh -c 'echo $$ > started; sleep 600'; true"),
          BashCall("b", "touch made")});
  EXPECT_EQ(Shell(run + "go &" + when_started + "modrail cancel s; wait $!").status, 130);
  EXPECT_TRUE(ProcessEnds(std::stoi(project.Read("started"))));
  EXPECT_THAT(Shown(), HasSubstr("Not started: the run was cancelled"));
  EXPECT_EQ(Shell(run + "again").out, "done\n");

  Shell("rm started; " + run + "--log other.db go &" + when_started + "kill -9 $!");
  EXPECT_TRUE(ProcessEnds(std::stoi(project.Read("started"))));
  EXPECT_EQ(Shell("modrail cancel s --log other.db --json").json()["status"], "cancelled");
  EXPECT_FALSE(project.Has("made"));
}

TEST_F(LongRun, TheModelIsToldOfBackgroundCommandsThatASuspensionEnded) {
  Json background = BashCall("a", "sleep 600");
  background["input"]["run_in_background"] = true;
  Script({background, BashCall("b", "echo $MODRAIL_IDEMPOTENCY_KEY > key")});
  EXPECT_EQ(
      Shell(asking + "--allowedTools 'Bash(sleep *)' go; modrail approve s b; modrail resume s")
          .status,
      0);
  EXPECT_THAT(Sql(log(),
                  "SELECT payload ->> 'mod' FROM events WHERE type = 'prompt.queued' AND "
                  "payload LIKE '%sleep 600%was killed%'"),
              ElementsAre("task-notification"));
  const std::string key = project.Read("key");
  EXPECT_EQ(key.size(), 33);
  Shell(run + "--log other.db go");
  EXPECT_NE(project.Read("key"), key);
}

TEST_F(LongRun, ASecondKillDuringRecoveryAddsNoSecondResult) {
  Script({BashCall("a", "echo a >> witness"), BashCall("b", "echo b >> witness; kill -9 $PPID"),
          BashCall("c", "echo c >> witness; kill -9 $PPID")});
  EXPECT_EQ(Shell(run + "go; modrail resume s; modrail resume s").out, "done\n");
  EXPECT_EQ(project.Read("witness"), "a\nb\nc\n");
  EXPECT_THAT(Sql(log(),
                  "SELECT payload ->> 'tool_use_id', payload LIKE '%Outcome unknown%' FROM events "
                  "WHERE type = 'call.answered'"),
              ElementsAre("a|0", "b|1", "c|1"));
}

TEST_F(LongRun, PreemptSteerLimitsAndCompactionWorkFromTheCommandLine) {
  Script({BashCall("a", "modrail preempt s")});
  EXPECT_EQ(Shell(run + "go").status, 3);
  EXPECT_EQ(Shell("modrail steer s 'mind the cat'").status, 0);
  const Ended limited = Shell("modrail resume s --max-turns 1 --on-limit suspend");
  EXPECT_THAT(limited.error, HasSubstr("modrail resume s --max-turns N"));
  EXPECT_EQ(Shell("modrail resume s --max-turns 9").out, "done\n");
  EXPECT_THAT(Shell("modrail show s").out, HasSubstr("steered  mind the cat"));
  EXPECT_EQ(Shell("modrail compact s").out + Shell(run + "'/compact briefly'").out,
            "more\nagain\n");

  const Ended failed = Shell(run + "--log other.db --max-turns 1 --output-format json go");
  EXPECT_EQ(failed.status, 1);
  EXPECT_EQ(failed.json()["error"]["code"], "max_turns");
  for (const char* bad : {"--max-turns 0", "--max-time nan", "--max-budget-usd -1",
                          "--max-budget-usd 1", "--role none"})
    EXPECT_EQ(Shell(Concat(run, bad, " go")).status, 2) << bad;
}

class Damage : public LongRun {
 public:
  Damage() {
    replays = false;
    Script({BashCall("a", "seq 2000")});
    Shell(run + "go; modrail run --model script/model.json --session other --on-ask deny go");
  }
  void Change(const std::string& sql) {
    Sql(log(), sql);
    report = Shell("modrail verify s --json").json();
  }
  static std::string Row(const std::string& type) {
    return Concat(" WHERE position = (SELECT min(position) FROM records WHERE type = '", type,
                  "')");
  }
  Json report;
};

TEST_F(Damage, ASoundLogVerifies) {
  const Ended ended = Shell("modrail verify");
  EXPECT_EQ(ended.status, 0);
  EXPECT_THAT(ended.out, StartsWith("The file is sound. Sessions checked: 2, damaged: 0."));
  EXPECT_EQ(Shell("modrail verify nobody").status, 2);
}

TEST_F(Damage, ASessionIsShownAndForkedUpToItButNeverResumedAndHarmsNoOther) {
  const std::size_t records = Shell("modrail show s --json").json().size();
  const int first = std::stoi(
      Sql(log(), "SELECT seq FROM events WHERE session_id = 's' AND type = 'batch.finished'")
          .at(0));
  Change("UPDATE records SET body = '{ }'" + Row("batch.finished") + "; DELETE FROM records" +
         Row("run.ended"));
  const Json& session = report["sessions"][0];
  EXPECT_EQ(report["file"]["ok"], true);
  EXPECT_EQ(session["kept"], first - 1);
  EXPECT_EQ(session["dropped"], records - first + 1);
  ASSERT_EQ(session["damaged"].size(), 2);
  EXPECT_THAT(session["damaged"].dump(), AllOf(HasSubstr("checksum"), HasSubstr("is missing")));
  EXPECT_EQ(Shell("modrail verify").status, 1);

  EXPECT_EQ(Shell("modrail show s --json").json().size(), first - 1);
  for (const std::string& command :
       {run + "go", std::string("modrail resume s"), std::string("modrail cancel s")}) {
    const Ended refused = Shell(command);
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.error, HasSubstr("modrail verify"));
  }
  EXPECT_EQ(Shell(Concat("modrail fork s --at ", first)).status, 1);
  EXPECT_EQ(Shell("modrail fork s --session mended && modrail resume mended").out,
            "mended\ndone\n");
  EXPECT_EQ(Shell("modrail run --session other go && modrail verify other && modrail verify mended "
                  "&& modrail approvals")
                .status,
            0);
}

TEST_F(Damage, AChangedPayloadIsFoundAndDoesNotSpreadToANewSession) {
  Change("UPDATE payloads SET content = replace(content, '1999', '1990')");
  EXPECT_THAT(report["sessions"][0]["damaged"][0].dump(), HasSubstr("payload"));
  EXPECT_EQ(Shell("modrail run --model script/model.json --session new --permission-mode "
                  "bypassPermissions go && modrail verify new")
                .status,
            0);
}

TEST_F(Damage, AChangedAnswerIsNotActedOnAndALostSessionIsNoticed) {
  Script({BashCall("a", "touch made")});
  Shell("modrail run --model script/model.json --session asks go; modrail deny asks a");
  Change(
      "UPDATE inbox SET payload = replace(payload, 'false', 'true'); DELETE FROM sessions WHERE id "
      "= 'other'");
  EXPECT_THAT(report["file"]["problems"].dump(),
              AllOf(HasSubstr("inbox"), HasSubstr("session that is missing")));
  EXPECT_EQ(Shell("modrail resume asks").status, 1);
  EXPECT_FALSE(project.Has("made"));
  EXPECT_THAT(Shell("modrail approvals").error, HasSubstr("a session is left out"));
}

TEST_F(Damage, WhatIsLeftOfAFileThatWasCutShortCanBeRead) {
  const std::string before = Shown();
  Shell("for i in 1 2 3 4; do modrail run --model script/model.json --on-ask deny go; done");
  fs::resize_file(log(), fs::file_size(log()) - 4096);
  EXPECT_EQ(Shown(), before);
  EXPECT_EQ(Shell("modrail verify --json").json()["sessions"].size(), 6);
  EXPECT_THAT(Shell(run + "go").error, HasSubstr("start a new log"));
}

TEST_F(Damage, EachPageOfTheFileMayBeLostWithoutACrashOrAFalseAllClear) {
  const std::string whole = ReadWhole(log());
  const std::string before = Shown();
  int file_level = 0;
  for (std::size_t page = 4096; page < whole.size(); page += 4096) {
    std::ofstream(log(), std::ios::binary) << std::string(whole).replace(page, 4096, 4096, '\x7F');
    const Ended verified = Shell("modrail verify --json");
    ASSERT_EQ(verified.status, 1) << page << verified.error;
    file_level += verified.json()["file"]["ok"] == false ? 1 : 0;
    const Ended shown = Shell("modrail show s --json");
    EXPECT_TRUE(shown.status == 0 ? shown.out == before : shown.status == 1) << page << shown.error;
  }
  EXPECT_GT(file_level, 5);
}

}  // namespace
}  // namespace modrail::test
