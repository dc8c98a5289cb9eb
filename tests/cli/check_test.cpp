#include "tests/support/loopback_server.hpp"
#include "tests/support/program.hpp"

namespace modrail::test {
namespace {

class Project : public Program {
 public:
  Project() {
    project.Write(
        "model.json",
        R"([{"tool_calls": [{"name": "Bash", "input": {"command": "touch M"}}]}, {"text": "done"},
                                    {"tool_calls": [{"name": "Bash", "input": {"command": "touch M"}}]}, {"text": "again"}])");
  }

  void Settings(const std::string& text) { project.Write(".claude/settings.json", text); }

  const std::string run = "modrail run --model script/model.json ";
  const std::string stop_hook =
      R"({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch H", "timeout": 5000}]}]}})";
};

TEST_F(Project, CheckListsWhatIsActiveAndRunsNothingAndRunPrintsTheSameWarnings) {
  Settings(stop_hook);
  const Ended checked = Shell("modrail check");
  EXPECT_EQ(checked.status, 0);
  EXPECT_THAT(checked.out, AllOf(HasSubstr("hook     Stop: touch H"), HasSubstr("Needs --trust"),
                                 HasSubstr("1 hook, 1 warning, 0 errors")));
  const Json report = Shell("modrail check --json").json();
  EXPECT_EQ(report["handlers"], 1);
  EXPECT_EQ(report["problems"],
            Json::array(
                {{{"file", project / ".claude/settings.json"},
                  {"path", "hooks.Stop[0].hooks[0].timeout"},
                  {"severity", "warning"},
                  {"message", "is in seconds, and looks like milliseconds; for that, write 5"}}}));
  EXPECT_FALSE(project.Has("H") || fs::exists(log()));
  const std::string error = Shell(run + "--trust --on-ask deny go").error;
  EXPECT_THAT(checked.out, HasSubstr(error.substr(0, error.find('\n'))));
  EXPECT_TRUE(project.Has("H"));
}

TEST_F(Project, ABrokenGuardOrMissingTrustStopsTheRunBeforeItStarts) {
  Settings(R"({"permissions": {"deny": ["Bash touch"]}})");
  EXPECT_EQ(Shell("modrail check").status, 2);
  const Ended broken = Shell(run + "--permission-mode bypassPermissions go");
  EXPECT_EQ(broken.status, 2);
  EXPECT_THAT(broken.error, HasSubstr("settings.json: permissions.deny[0]: the rule"));
  Settings(stop_hook);
  const Ended untrusted = Shell(run + "go");
  EXPECT_EQ(untrusted.status, 2);
  EXPECT_THAT(untrusted.error, HasSubstr("hooks in .claude/settings.json"));
  EXPECT_EQ(Shell("modrail sessions --json").out, "[]\n");
}

TEST_F(Project, TrustIsAskedForOnceOnATerminal) {
  Settings(stop_hook);
  EXPECT_EQ(OnTerminal(run + "--on-ask deny go", {{"[y/n]", "n\n"}}).status, 2);
  EXPECT_EQ(OnTerminal(run + "--on-ask deny go", {{"[y/n]", "maybe\n"}, {"letters", "y\n"}}).status,
            0);
  EXPECT_EQ(Shell(run + "--on-ask deny go").status, 0);
}

TEST_F(Project, AnAskShowsTheCommandOrDiffAndWhoAsked) {
  const Ended ended = OnTerminal(run, {{"> ", "go\n"},
                                       {"$ touch M", ""},
                                       {"Asked by permissions: no allow rule", ""},
                                       {"Allow?", "a\n"},
                                       {"done", ""},
                                       {"> ", "more\n"},
                                       {"again", ""},
                                       {"> ", "\x04"}});
  EXPECT_EQ(ended.status, 0);
  EXPECT_TRUE(project.Has("M"));
  project.Write(
      "model.json",
      R"([{"tool_calls": [{"name": "Edit", "input": {"file_path": "f", "old_string": "a", "new_string": "b\u001b[A"}}]}, {"text": "done"}])");
  project.Write("f", "a");
  EXPECT_THAT(OnTerminal(run + "go", {{"- a", ""}, {"+ b\\u001b[A", ""}, {"Allow?", "no\n"}}).out,
              HasSubstr("the user said no"));
  EXPECT_EQ(project.Read("f"), "a");
}

TEST_F(Project, ASessionKeepsItsFlagsUnlessTheyAreGivenAgain) {
  project.Write("my rules.json", R"j({"permissions": {"deny": ["Bash(touch *)"]}})j");
  Shell(run + "--session s --allowedTools 'Bash(touch *),Edit' --settings 'my rules.json' go");
  EXPECT_THAT(Shell("cd /; modrail run --session s more").error, HasSubstr("deny rule"));
  Shell(run +
        "--session t --allowedTools 'Bash(touch *)' --settings 'my rules.json' go; modrail run "
        "--session t --settings {} more");
  EXPECT_TRUE(project.Has("M"));
}

TEST_F(Project, OwnSettingsGiveTheModelItsRoleOptionsAndPrice) {
  const LoopbackServer server({OpenAiReply("done")});
  home.Write(".config/modrail/settings.json",
             Json{{"model", "openai/m"},
                  {"roles", {{"main", {{"effort", "low"}, {"prompt", "Be brief."}}}}},
                  {"env", {{"OPENAI_BASE_URL", server.url()}}},
                  {"mods", {{"openai", {{"body", {{"seed", 7}}}}}}},
                  {"prices", {{"openai/m", {{"input", 1e5}, {"output", 2e5}}}}}}
                 .dump());
  EXPECT_EQ(Shell("modrail run go --output-format json").json()["total_cost_usd"], 2.0);
  EXPECT_THAT(server.requests().at(0).body,
              AllOf(HasSubstr(R"("seed":7)"), HasSubstr(R"("reasoning_effort":"low")"),
                    HasSubstr("Be brief.")));
}

}  // namespace
}  // namespace modrail::test
