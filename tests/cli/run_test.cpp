#include "tests/support/loopback_server.hpp"
#include "tests/support/program.hpp"

namespace modrail::test {
namespace {

Json CallOf(const char* id, const char* tool, Json input) {
  return {{"id", id}, {"name", tool}, {"input", std::move(input)}};
}

// The bytes of a request's conversation, without the bracket that ends it.
std::string History(const ServedRequest& request) {
  const std::size_t start = request.body.find(R"("messages":[)");
  return request.body.substr(start, request.body.rfind(R"(],"model":)") - start);
}

class WireFormat : public Program, public testing::WithParamInterface<std::string> {};

INSTANTIATE_TEST_SUITE_P(Cli, WireFormat, testing::Values("anthropic", "openai"),
                         [](auto each) { return each.param; });

TEST_P(WireFormat, MendsAFileAndASecondProcessSendsTheSameHistory) {
  const auto reply = GetParam() == "anthropic" ? AnthropicReply : OpenAiReply;
  const LoopbackServer server(
      {reply("Reading.", {CallOf("c1", "Read", {{"file_path", "sum.sh"}})}),
       reply("Mending é.",
             {CallOf("c2", "Edit",
                     {{"file_path", "sum.sh"}, {"old_string", "2 - 3"}, {"new_string", "2 + 3"}}),
              CallOf("c3", "Bash",
                     {{"command", R"(test $(sh sum.sh) = 5 && printf 'PASS\377\0' && cat key)"}})}),
       reply("Mended.", {}), reply("Again.", {})});
  project.Write("sum.sh", "echo $((2 - 3))\n");
  project.Write("AGENTS.md", "Mind the sums.");
  project.Write("key", "API_KEY=made-up-key-123");
  const std::string keys = "export {ANTHROPIC,OPENAI}_BASE_URL=" + server.url() +
                           " {ANTHROPIC,OPENAI}_API_KEY=made-up-key-123; ";

  const Ended first =
      Shell(keys + "modrail run --session fix --permission-mode bypassPermissions --model " +
            GetParam() + "/m 'Mend it'");
  ASSERT_EQ(first.status, 0) << first.error;
  EXPECT_EQ(first.out, "Mended.\n");
  EXPECT_THAT(first.error,
              testing::MatchesRegex("Starting a new .*\nReading.\n +tool +Read sum.sh\nMending "
                                    "é.\n +tool +Edit sum.sh\n +tool +Bash .*"));
  EXPECT_EQ(project.Read("sum.sh"), "echo $((2 + 3))\n");

  const Ended second =
      Shell(keys + "cd /; echo 'Once more' | modrail run --session fix --output-format json");
  Json result = second.json();
  EXPECT_EQ(result.erase("duration_ms"), 1);
  EXPECT_EQ(
      result,
      R"({"session_id": "fix", "status": "completed", "result": "Again.", "num_turns": 1, "num_tool_calls": 0, "mod_failures": {},
    "usage": {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}})"_json);

  const auto requests = server.requests();
  ASSERT_EQ(requests.size(), 4);
  EXPECT_THAT(requests[2].body,
              AllOf(HasSubstr("Mind the sums."), HasSubstr("PASS"), HasSubstr("API_KEY=[masked]")));
  for (std::size_t i = 1; i < requests.size(); ++i) {
    EXPECT_THAT(History(requests[i]), StartsWith(History(requests[i - 1]) + ",{"));
    EXPECT_EQ(requests[i].body.substr(requests[i].body.rfind(R"(],"model":)")),
              requests[0].body.substr(requests[0].body.rfind(R"(],"model":)")));
  }
  EXPECT_TRUE(ReadWhole(log()).find("made-up-key") == std::string::npos);
  EXPECT_THAT(Sql(log(), "SELECT DISTINCT json_valid(payload) FROM events"), ElementsAre("1"));
}

class Cli : public Program {
 public:
  // A model that runs `command`, says "done", and then says "again".
  void Script(const std::string& command) {
    project.Write("model.json",
                  Json{{{"tool_calls", {CallOf("c1", "Bash", {{"command", command}})}}},
                       {{"text", "done"}},
                       {{"text", "again"}}}
                      .dump());
  }

  const std::string run =
      "modrail run --model script/model.json --session s --permission-mode bypassPermissions ";
  const std::string when_started = " until [ -s started ]; do sleep 0.01; done; ";
};

TEST_F(Cli, AnAskIsRefusedIfThatIsAskedFor) {
  Script("touch made");
  const Ended ended = Shell("modrail run --model script/model.json --on-ask deny go");
  EXPECT_EQ(ended.status, 0);
  EXPECT_THAT(ended.error,
              HasSubstr("refused  Bash touch made, by permissions: it needs approval"));
  EXPECT_FALSE(project.Has("made"));
}

TEST_F(Cli, TextIsShownOnceWhereBothStreamsMeet) {
  Script("true");
  EXPECT_EQ(Shell(run + "go 2>&1").out,
            "Starting a new session \"s\".\n  tool     Bash true\ndone\n[session s, 2 turns]\n");
}

TEST_F(Cli, StreamJsonGivesEveryRecordAndEndsWithTheResult) {
  Script("true");
  std::istringstream lines(Shell(run + "go --output-format stream-json").out);
  std::vector<Json> records;
  Json last;
  for (std::string line; std::getline(lines, line);) {
    last = Json::parse(line);
    if (last.contains("seq")) records.push_back(last);
  }
  EXPECT_EQ(last["type"], "result");
  EXPECT_EQ(last["result"], "done");
  EXPECT_EQ(Json(records), Shell("modrail show s --json").json());
}

TEST_F(Cli, SessionsAndShowTellWhatHappened) {
  EXPECT_EQ(Shell("modrail sessions --json").out, "[]\n");
  EXPECT_FALSE(fs::exists(log()));
  Script("echo hello");
  Shell(run + "'Say it'");
  EXPECT_THAT(Shell("modrail sessions").out, testing::ContainsRegex("\ns +completed .* Say it\n"));
  EXPECT_EQ(Shell("modrail sessions --json").json()[0]["status"], "completed");
  EXPECT_THAT(
      Shell("modrail show s").out,
      testing::MatchesRegex(
          ".*prompt +Say it.*tool +Bash echo hello.*result +Bash, .*: hello.*ended +completed\n"));
}

TEST_F(Cli, TheLogComesFromTheFlagTheVariableOrTheStateFolder) {
  Script("true");
  Shell("export XDG_STATE_HOME=$PWD/state;" + run + "go; export MODRAIL_LOG=variable.db;" + run +
        "go;" + run + "go --log flag.db");
  EXPECT_TRUE(project.Has("state/modrail/log.db") && project.Has("variable.db") &&
              project.Has("flag.db"));
  EXPECT_EQ(Shell(run + "go --log :memory: --durability process").out, "done\n");
  EXPECT_FALSE(fs::exists(log()) || project.Has(":memory:"));
}

TEST_F(Cli, WhatAModelOrToolSaysCannotDriveTheTerminal) {
  project.Write(
      "model.json",
      R"([{"text": "\u001b[2J\u009b", "tool_calls": [{"name": "\u001b]0;x", "input": {}}]}, {"text": "\u001b[31m"}])");
  const Ended ended =
      OnTerminal(run + "$'\\e[1m'; modrail show s; modrail show s --json; modrail sessions", {});
  EXPECT_THAT(ended.out,
              AllOf(HasSubstr("\\u001b[31m"), Not(HasSubstr("\x1b")), Not(HasSubstr("\xC2\x9B"))));
}

TEST_F(Cli, ATerminalGetsAPromptLoopWhereCtrlCStopsOnlyTheRun) {
  Script("sleep 600");
  const Ended ended = OnTerminal("exec " + run, {{"> ", "first\n"},
                                                 {"sleep 600", "\x03"},
                                                 {"cancelled", ""},
                                                 {"> ", "\n"},
                                                 {"> ", "second\n"},
                                                 {"done", ""},
                                                 {"> ", "\x04"}});
  EXPECT_EQ(ended.status, 0);
  EXPECT_THAT(
      Sql(log(), "SELECT json_extract(payload, '$.status') FROM events WHERE type = 'run.ended'"),
      ElementsAre("cancelled", "completed"));
}

TEST_F(Cli, ASignalEndsTheChildrenAndLeavesTheSessionUsable) {
  Script("sleep 600 & echo $! >started; wait");
  EXPECT_EQ(Shell(run + "go &" + when_started + "kill -TERM $!; wait $!").status, 130);
  EXPECT_TRUE(ProcessEnds(std::stoi(project.Read("started"))));
  EXPECT_EQ(Shell(run + "more").out, "done\n");
}

TEST_F(Cli, ALiveSessionIsBusyAndAKilledOneResumesAtOnceWithoutRepeating) {
  Script("echo $$ >>started; exec sleep 600");
  const Ended second = Shell(run + "go &" + when_started + run +
                             "again; status=$?; kill -KILL $! $(cat started); wait; exit $status");
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.error, HasSubstr("is busy"));
  EXPECT_THAT(Shell("modrail sessions").out, HasSubstr("interrupted"));
  EXPECT_THAT(Shell(run + "again").error, HasSubstr("modrail resume s"));
  const Ended resumed = Shell("modrail resume s");
  EXPECT_EQ(resumed.out, "done\n");
  EXPECT_THAT(resumed.error, HasSubstr("Outcome unknown"));
  EXPECT_EQ(std::ranges::count(project.Read("started"), '\n'), 1);
  EXPECT_EQ(Shell("modrail resume s").out, "done\n");
}

TEST_F(Cli, HasHelpWithExamplesAndAVersion) {
  for (const std::string command : {"", "run", "resume", "sessions", "show"}) {
    EXPECT_THAT(Shell("modrail " + command + " --help").out,
                testing::ContainsRegex("Examples?:\n  modrail " + command));
  }
  EXPECT_THAT(Shell("modrail --version").out, testing::MatchesRegex("modrail [0-9.]+\n"));
}

}  // namespace
}  // namespace modrail::test
