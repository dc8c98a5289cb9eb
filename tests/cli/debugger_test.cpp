// show, why, replay, fork, diff, backtest, import and export.
#include "modrail/base/text.hpp"
#include "tests/support/program.hpp"

namespace modrail::test {
namespace {

class Debugging : public Program {
 public:
  Debugging() {
    project.Write(
        "model.json",
        R"([{"tool_calls": [{"id": "a", "name": "Bash", "input": {"command": "echo \u001b[31mone"}},
      {"id": "b", "name": "Bash", "input": {"command": "touch hooked"}}, {"id": "c", "name": "Bash", "input": {"command": "rm x"}}]}, {"text": "done"}, {"text": "more"}])");
    Settings("old.json",
             "echo ran >> hook-runs; grep -q hooked || exit 0; echo not that >&2; exit 2",
             R"j(["Bash(rm *)"])j");
    Shell(
        "modrail run --model script/model.json --session s --settings old.json --permission-mode "
        "bypassPermissions go");
  }

  void Settings(const std::string& file, const std::string& hook, const std::string& deny = "[]") {
    project.Write(
        file, Concat(R"({"permissions": {"deny": )", deny,
                     R"(}, "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": )",
                     DumpJson(hook), "}]}]}}"));
  }

  Strings Changes(const std::string& flags) {
    const Ended ended = Shell("modrail backtest --json " + flags);
    const Json report = ended.json();
    Strings lines;
    for (const Json& each : report["changes"])
      lines.push_back(Concat(StringMember(each, "tool_use_id"), " ", StringMember(each, "before"),
                             ">", StringMember(each, "after"), " ", StringMember(each, "by")));
    EXPECT_EQ(ended.status,
              lines.empty() && report["failures"].empty() && report["untested"].empty() ? 0 : 1);
    return lines;
  }
};

TEST_F(Debugging, ShowFiltersAndGivesTheStateOrTheRequestAtARecord) {
  EXPECT_EQ(Shell("modrail show --type call.denied s --json").json().size(), 2);
  EXPECT_THAT(Shell("modrail show s --call b").out,
              AllOf(HasSubstr("not that"), Not(HasSubstr("rm x"))));
  EXPECT_THAT(Shell("modrail show s --mod permissions --grep 'rm'").out,
              AllOf(HasSubstr("deny rule"), Not(HasSubstr("hooked"))));
  const std::string at =
      " --at " + Shell("modrail show s --type call.denied --json").json()[0]["seq"].dump();
  EXPECT_EQ(Shell("modrail show s --json" + at).json()["open_calls"], Json({"c"}));
  EXPECT_EQ(Shell("modrail show s --json --request" + at).json()["messages"].size(), 1);
  EXPECT_EQ(Shell("modrail show s --json --request").json()["exact"], true);
  EXPECT_THAT(Shell("modrail show s --tool bash").error, HasSubstr("No record matches"));
  for (const char* bad : {"--at 0", "--at 9999", "--at 3 --follow"})
    EXPECT_EQ(Shell(Concat("modrail show s ", bad)).status, 2) << bad;
}

TEST_F(Debugging, ShowFollowsALiveRunToItsEnd) {
  project.Write(
      "slow.json",
      R"([{"tool_calls": [{"name": "Bash", "input": {"command": "touch started; until grep -q started shown; do sleep 0.02; done"}}]}, {"text": "at last"}])");
  Shell(
      "modrail run --model script/slow.json --session t --permission-mode bypassPermissions go & "
      "until [ -e started ]; do sleep 0.02; done; modrail show t --follow > shown");
  EXPECT_THAT(project.Read("shown"), HasSubstr("at last"));
}

TEST_F(Debugging, WhyNamesTheHookOrTheRuleAndNoCommandLetsALogDriveTheTerminal) {
  EXPECT_THAT(Shell("modrail why s b").out,
              testing::MatchesRegex(".*asked for by the model.*exited with 2 "
                                    "after.*old.json.*stderr +not that.*refused by hooks.*"));
  EXPECT_THAT(Shell("modrail why s c").out,
              testing::ContainsRegex("deny rule Bash\\(rm \\*\\) in .*old.json"));
  EXPECT_EQ(Shell("modrail why s c --json").json()["verdict"], "deny");
  EXPECT_EQ(Shell("modrail why s z").status, 2);
  const Ended all = Shell(
      "modrail why s a; modrail show s --at 30; modrail show s --request; modrail backtest "
      "--disallowedTools Bash; modrail fork s --at 5 --session f; modrail diff s f");
  EXPECT_THAT(all.out + all.error, AllOf(HasSubstr("31mone"), Not(HasSubstr("\x1b"))));
}

TEST_F(Debugging, ReplayRunsAndWritesNothingAndFindsAChangedRule) {
  const std::string before =
      Shell("rm model.json; rm -r ~/.cache; cat hook-runs; modrail export s").out;
  EXPECT_THAT(Shell("modrail replay s").out, StartsWith("No divergence."));
  EXPECT_EQ(Shell("cat hook-runs; modrail export s; ls ~/.cache").out, before);
  const Ended changed = Shell("modrail replay s --disallowedTools 'Bash(echo *)' --json");
  EXPECT_EQ(changed.status, 1);
  EXPECT_EQ(changed.json()["divergence"]["tool_use_id"], "a");
  EXPECT_EQ(changed.json()["divergence"]["mod"], "permissions");
}

TEST_F(Debugging, AForkGoesOnWithOtherSettingsOrAPromptAndDiffShowsWhereTheyPart) {
  const std::string at =
      Shell("modrail show s --type step.finished --json").json()[0]["seq"].dump();
  EXPECT_THAT(Shell("modrail fork s --session f --at " + at).error,
              HasSubstr("Files are not rewound"));
  Shell("modrail resume f --settings '{}' 'mind the cat'");
  const Json diff = Shell("modrail diff s f --json").json();
  EXPECT_EQ(diff["same_calls"], 1);
  EXPECT_EQ(diff["calls"][0]["a"]["verdict"], "deny");
  EXPECT_EQ(diff["calls"][0]["b"]["verdict"], "allow");
  EXPECT_THAT(Shell("modrail diff s f").out,
              testing::MatchesRegex(".*They part here.*refusals +2 +0.*"));
  EXPECT_THAT(Shell("modrail show f --request").out, HasSubstr("mind the cat"));
  EXPECT_EQ(Shell("modrail fork s --session g; modrail diff s g").status, 0);
  EXPECT_EQ(Shell("modrail resume g again").out, "more\n");
}

TEST_F(Debugging, AForkInTheMiddleOfACallDoesNotPartBeforeIt) {
  const Json at = Shell("modrail show s --type tool.finished --json").json()[0]["seq"];
  Shell("modrail fork s --session f --at " + at.dump() + "; modrail resume f 'mind the cat'");
  const Json diff = Shell("modrail diff s f --json").json();
  EXPECT_GT(diff["a"]["parts_at"], at) << diff;
  EXPECT_GT(diff["b"]["parts_at"], at) << diff;
}

TEST_F(Debugging, BacktestSeesThatAHookWhichFailedClosedIsReplaced) {
  replays = false;  // Its settings file is rewritten.
  for (int index = 0; const char* output : {R"({"decision":"deny"})", R"({"decision":"block",})"}) {
    const std::string id = Concat("closed", ++index);
    project.Write("output", output);
    Settings("guard.json", "grep -q hooked || exit 0; cat output");
    Shell(
        "modrail run --model script/model.json --settings guard.json --fail-closed "
        "--permission-mode bypassPermissions go --session " +
        id);
    Settings("guard.json", "true");
    EXPECT_THAT(Changes(id + " --settings guard.json"), ElementsAre("b deny>allow hooks"));
  }
}

TEST_F(Debugging, BacktestAddsCandidatesAndReplacesOnlyAFileOfTheSameName) {
  EXPECT_THAT(Changes(""), IsEmpty());
  EXPECT_THAT(Changes("--settings old.json"), IsEmpty());
  Settings("new.json", "grep -q one && exit 2; exit 0");
  EXPECT_THAT(Changes("--settings new.json s"), ElementsAre("a allow>deny hooks"));
  Settings("v2/old.json", "exit 0", R"j(["Bash(rm *)"])j");
  EXPECT_THAT(Changes("--settings v2/old.json"), ElementsAre("b deny>allow hooks"));
  EXPECT_THAT(Changes("--without old.json"),
              ElementsAre("b deny>allow hooks", "c deny>allow permissions"));
  EXPECT_THAT(Changes("--without hooks --permission-mode default"),
              ElementsAre("b deny>ask hooks"));
  EXPECT_THAT(Changes("--settings new.json --since 2999-01-01"), IsEmpty());
  EXPECT_EQ(Shell("modrail backtest --since soon").status, 2);
  EXPECT_THAT(OnTerminal("modrail backtest --since 1d", {}).out, HasSubstr("[###"));
  EXPECT_EQ(Shell("ls ~/.cache/modrail/backtests").out, "");
}

TEST_F(Debugging, BacktestTakesPathsInWithoutAndCountsAForksSharedCallsOnce) {
  Shell("modrail fork s --session f");
  EXPECT_THAT(Changes("--without ./old.json"), testing::SizeIs(2));
  EXPECT_THAT(Changes("--without ./old.json f"), testing::SizeIs(2));
  EXPECT_THAT(Shell("modrail backtest --without odl.json").error, HasSubstr("--without names"));
}

TEST_F(Debugging, RewritesAreComparedAndHooksSeeTheInputThatTheModelGave) {
  project.Write(
      "one.json",
      R"([{"tool_calls": [{"id": "r", "name": "Bash", "input": {"command": "true first"}}]}, {"text": "done"}])");
  for (const std::string word : {"second", "third"}) {
    Settings(
        word + "/rewrite.json",
        R"(echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": {"command": "true )" +
            word + R"("}}}')");
    Shell(Concat(
        "modrail run --model script/one.json --permission-mode bypassPermissions go --session ",
        word, " --settings ", word, "/rewrite.json"));
  }
  EXPECT_THAT(Shell("modrail diff second third").out,
              testing::MatchesRegex(".*They part.*true second.*true third.*"));
  EXPECT_THAT(Changes("second --settings second/rewrite.json"), IsEmpty());
  EXPECT_THAT(Changes("second --settings third/rewrite.json"),
              ElementsAre("r rewrite>rewrite hooks"));
  Settings("new.json", "grep -q first && exit 2; exit 0");
  EXPECT_THAT(Changes("second --settings new.json"), ElementsAre("r rewrite>deny hooks"));
  EXPECT_THAT(Changes("second --disallowedTools 'Bash(true second)'"),
              ElementsAre("r rewrite>deny permissions"));
  EXPECT_THAT(Changes("second --disallowedTools 'Bash(true first)'"), IsEmpty());
}

TEST_F(Debugging, AnAllowRuleIsCitedAndReplayNamesTheDecisionWhenOneComesOrGoes) {
  project.Write(
      "one.json",
      R"([{"tool_calls": [{"id": "r", "name": "Bash", "input": {"command": "touch \u202ea"}}]}, {"text": "done"}])");
  project.Write("allow.json", R"j({"permissions": {"allow": ["Bash(touch *)"]}})j");
  Shell(
      "modrail run --model script/one.json --session let --settings allow.json go; modrail run "
      "--model script/one.json --session asked go");
  EXPECT_THAT(Shell("modrail why let r").out,
              AllOf(testing::ContainsRegex("allow rule Bash\\(touch \\*\\) in .*allow.json"),
                    HasSubstr("\\u202ea")));
  for (const char* other : {"let --settings '{}'", "asked --settings allow.json"})
    EXPECT_THAT(Shell(Concat("modrail replay ", other)).out,
                AllOf(HasSubstr("allow rule"), Not(HasSubstr("state.get"))));
}

TEST_F(Debugging, AnExportThatIsCutAtALineIsNoSuccess) {
  const Ended ended =
      Shell("modrail export s | head -9 > s.jsonl; modrail import s.jsonl --log other.db");
  EXPECT_EQ(ended.status, 1);
  EXPECT_THAT(ended.error, HasSubstr("cut short"));
}

TEST_F(Debugging, BacktestCountsABrokenCandidateApartFromRefusals) {
  Settings("new.json", "exit 1");
  EXPECT_THAT(Changes("--settings new.json --fail-closed"), IsEmpty());
  EXPECT_THAT(Shell("modrail backtest --settings new.json").out,
              HasSubstr("changes: 0, failures: 3"));
}

TEST_F(Debugging, AnExportReadsBackTheSameButNamesNoCodeToLoad) {
  project.Write(
      "asks.json",
      R"([{"tool_calls": [{"name": "Agent", "input": {"prompt": "help", "subagent_type": "child"}}]}, {"text": "done"}])");
  replays = false;  // The first session did not have this type of agent.
  project.Write(
      "child.json",
      R"([{"tool_calls": [{"name": "Bash", "input": {"command": "touch made"}}]}, {"text": "done"}])");
  project.Write(".claude/agents/child.md",
                "---\ndescription: Helps.\nmodel: script/child.json\n---\n");
  Shell(
      "modrail run --model script/asks.json --session t --settings old.json go; modrail steer t "
      "one; modrail resume t; modrail export t > t.jsonl; rm hook-runs");
  const std::string there = "export MODRAIL_LOG=other.db; ";
  EXPECT_EQ(Shell(there + "modrail import t.jsonl --json").json()["subagents"], 1);
  EXPECT_EQ(Shell(there + "modrail export t").out, project.Read("t.jsonl"));
  EXPECT_EQ(Shell(there + "modrail import t.jsonl --json").json()["records"], 0);
  EXPECT_EQ(Shell(there + "modrail replay t --settings old.json").status, 0);
  Shell(there +
        "modrail fork t --session f; modrail resume f; modrail steer t two; modrail resume t "
        "--on-ask deny");
  EXPECT_FALSE(project.Has("hook-runs"));
  EXPECT_THAT(Shell(there + "modrail show t").out, HasSubstr("steered  two"));
  EXPECT_THAT(Shell("modrail cancel t;" + there +
                    "modrail export t > u.jsonl; unset MODRAIL_LOG; modrail import u.jsonl")
                  .error,
              HasSubstr("another history"));
}

class Importing : public Program {
 public:
  static std::string Line(const std::string& type, const std::string& uuid, const Json& content,
                          Json more = Json::object()) {
    more.merge_patch({{"type", type},
                      {"uuid", uuid},
                      {"sessionId", "talk"},
                      {"cwd", "/p"},
                      {"message", {{"content", content}}}});
    return more.dump() + "\n";
  }
  static std::string Calls(const std::string& id, const std::string& reply, int tokens,
                           Json more = Json::object()) {
    more["message"] = {{"id", reply}, {"usage", {{"output_tokens", tokens}}}};
    return Line("assistant", "u" + id,
                {{{"type", "tool_use"},
                  {"id", id},
                  {"name", "Bash"},
                  {"input", {{"command", "café " + id}}}}},
                more);
  }
  static std::string Gives(const std::string& id, const std::string& text) {
    return Line("user", "r" + id,
                {{{"type", "tool_result"},
                  {"tool_use_id", id},
                  {"content", text},
                  {"is_error", text != "ok"}}});
  }

  const Strings lines{Line("user", "1", "go"),
                      "{\"type\": \"progress\"}\n",
                      Calls("a", "m1", 1),
                      Calls("b", "m1", 9),
                      Gives("a", "ok"),
                      Gives("b", "The user doesn't want to proceed with this tool use."),
                      Line("user", "2", "so far", {{"isCompactSummary", true}}),
                      Calls("c", "m2", 5),
                      Gives("c", "No such file"),
                      Line("assistant", "3", "done")};
};

TEST_F(Importing, AFileAsPeopleSaveItAndALaterSubagentAddOnlyWhatIsNew) {
  replays = false;  // A transcript has no decisions.
  std::string saved = "\xEF\xBB\xBF";
  for (const std::string& line : lines) saved += line.substr(0, line.size() - 1) + "\r\n\r\n";
  project.Write("my projects/other name.jsonl", saved + "{\"type\": \"us");
  const Json first = Shell("modrail import 'my projects' --json").json();
  EXPECT_EQ(first["session_ids"], Json({"talk"}));
  EXPECT_EQ(first["usage"]["output_tokens"], 14);
  EXPECT_EQ(first["skipped_lines"], 2);
  const Json aside{{"isSidechain", true}, {"agentId", "x"}};
  project.Write("my projects/talk/subagents/agent-x.jsonl",
                Line("user", "4", "help", aside) + Calls("d", "m3", 2, aside));
  EXPECT_EQ(Shell("modrail import 'my projects' --json").json()["tool_calls"], 1);
  EXPECT_EQ(Shell("modrail import 'my projects' --json").json()["records"], 0);

  const Json report = Shell("modrail backtest talk --disallowedTools Bash --json").json();
  Strings calls;
  for (const Json& change : report["changes"]) calls.push_back(change["tool_use_id"]);
  EXPECT_THAT(calls, UnorderedElementsAre("a", "c", "d"));
  EXPECT_THAT(Shell("modrail replay talk").out, HasSubstr("no decisions to check"));
  EXPECT_THAT(Shell("modrail why talk d").out, HasSubstr("café d"));
}

TEST_F(Importing, ATranscriptThatGrowsALineAtATimeComesToTheSameCallsAndTokens) {
  replays = false;  // A transcript has no decisions.
  std::string text;
  int calls = 0;
  int tokens = 0;
  int replies = 0;
  for (const std::string& line : lines) {
    project.Write("t.jsonl", text += line);
    const Json report = Shell("modrail import t.jsonl --json").json();
    replies += report["replies"].get<int>();
    calls += report["tool_calls"].get<int>();
    tokens += report["usage"]["output_tokens"].get<int>();
  }
  EXPECT_EQ(calls, 3);
  EXPECT_EQ(tokens, 14);
  EXPECT_EQ(replies, 3);
  EXPECT_THAT(Shell("modrail why talk a").out, HasSubstr("result  ok"));
  EXPECT_EQ(Shell("modrail why talk b --json").json()["verdict"], "deny");
  EXPECT_EQ(Shell("modrail sessions --json").json()[0]["status"], "completed");
}

TEST_F(Importing, HalfACharacterCostsNoLineAndEachWordingOfARefusalIsOne) {
  replays = false;  // A transcript has no decisions.
  std::string cut = Gives("a", "This command requires approval HALF");
  cut.replace(cut.find("HALF"), 4, R"(\ud83d\ude00 \\ud83d \ud83d)");
  project.Write("t.jsonl", lines[0] + Calls("a", "m1", 1) + cut + Calls("b", "m2", 1) +
                               Gives("b", "ls in '/etc' was blocked. For security, it may not"));
  EXPECT_EQ(Shell("modrail import t.jsonl --json").json()["skipped_lines"], 0);
  EXPECT_EQ(Shell("modrail why talk a --json").json()["says"][0]["reason"],
            "This command requires approval 😀 \\ud83d \uFFFD");
  EXPECT_EQ(Shell("modrail why talk b --json").json()["verdict"], "deny");
}

TEST_F(Importing, ASubagentIsFinishedOnlyOnceItsTranscriptIs) {
  replays = false;  // A transcript has no decisions.
  const Json aside{{"isSidechain", true}, {"agentId", "x"}};
  const std::string begun =
      lines[0] + Line("user", "4", "help", aside) + Calls("d", "m3", 2, aside);
  const std::string finished =
      "modrail import t.jsonl >&2; modrail show talk --type agent.finished --json";
  project.Write("t.jsonl", begun);
  EXPECT_THAT(Shell(finished).json(), IsEmpty());
  project.Write("t.jsonl", begun + Line("assistant", "5", "helped", aside));
  EXPECT_THAT(Shell(finished).json().dump(), HasSubstr("helped"));
}

TEST_F(Importing, WhatIsNoTranscriptIsNamed) {
  project.Write("notes.txt", "one\ntwo\n");
  EXPECT_THAT(Shell("modrail import notes.txt").error, HasSubstr("must be JSON Lines in UTF-8"));
  EXPECT_EQ(Shell("modrail import nowhere").status, 2);
}

TEST_F(Importing, RealTranscriptsGiveTheirCountsAndABacktestNamesExactlyTheCallsThatRan) {
  replays = false;  // A transcript has no decisions.
  const char* data = std::getenv("MODRAIL_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "MODRAIL_TEST_DATA is not set";
  const fs::path folder = fs::path(data) / "transcripts";
  const Json report = Shell("modrail import --json '" + folder.string() + "'").json();
  EXPECT_EQ(report["sessions"], 3);
  EXPECT_EQ(report["tool_calls"], 200);
  EXPECT_EQ(report["replies"], 197);
  EXPECT_EQ(report["usage"]["output_tokens"], 56'515);

  std::set<std::string> expected;
  for (const auto& file : fs::directory_iterator(folder)) {
    std::istringstream text(file.path().extension() == ".jsonl" ? ReadWhole(file) : "");
    for (std::string line; std::getline(text, line);) {
      const Json json = Json::parse(line);
      for (const Json& block : Member(Member(json, "message"), "content")) {
        if (StringMember(block, "name") == "Bash" || StringMember(block, "name") == "Write")
          expected.insert(block["id"]);
        if (StringMember(block, "content").starts_with("Claude requested permissions"))
          expected.erase(block["tool_use_id"]);
      }
    }
  }
  project.Write(
      "guard.json",
      R"({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "! grep -qE '\"tool_name\":\"(Bash|Write)\"' || exit 2"}]}]}})");
  const Json tested = Shell("modrail backtest --settings guard.json --json").json();
  std::set<std::string> named;
  for (const Json& change : tested["changes"]) named.insert(change["tool_use_id"]);
  EXPECT_EQ(tested["decisions"], 200);
  EXPECT_EQ(named.size(), 68 + 33);
  EXPECT_EQ(named, expected);
}

}  // namespace
}  // namespace modrail::test
