#include <csignal>

#include "tests/mods/workspace_rig.hpp"

namespace modrail::test {
namespace {

class BashTool : public WorkspaceRig {
 public:
  std::string Bash(const std::string& command) { return Use("Bash", {{"command", command}}); }
};

TEST_F(BashTool, InterleavesBothStreamsAndHasNoInput) {
  const ToolResult result = Call("Bash", {{"command", "echo a; echo b >&2; cat; echo \"c$#\""}});
  EXPECT_EQ(result.structured, (Json{{"stdout", "a\nb\nc0"},
                                     {"stderr", ""},
                                     {"interrupted", false},
                                     {"isImage", false},
                                     {"noOutputExpected", false}}));
}

TEST_F(BashTool, AFailureNamesItsStatusUnlessThatIsAnAnswer) {
  EXPECT_EQ(Bash("echo no; exit 3"), "error: Exit code 3\nno\n");
  EXPECT_EQ(Bash("kill -9 $$"), "error: Exit code 137\n");
  EXPECT_EQ(Bash("grep 'a|b;' /dev/null"), "(exit code 1, no output)");
  EXPECT_EQ(Bash("echo a | grep b"), "(exit code 1, no output)");
  EXPECT_THAT(Bash("grep a /dev/null; false"), StartsWith("error: Exit code 1"));
  EXPECT_THAT(Bash("false && grep a /dev/null"), StartsWith("error: Exit code 1"));
  EXPECT_THAT(Bash("grep a missing"), StartsWith("error: Exit code 2"));
  EXPECT_THAT(Bash(std::string("echo a\0b", 8)), HasSubstr("NUL"));
}

TEST_F(BashTool, TheDirectoryLastsAcrossCallsAndOpeningsButVariablesDoNot) {
  scratch.Write("sub dir/file", "inside");
  Bash("cd 'sub dir'; export A=1; exec 3>/dev/null; exit 1");
  EXPECT_EQ(Bash("echo \"$PWD[$A]\""), scratch / "sub dir[]\n");
  EXPECT_THAT(Use("Read", {{"file_path", "file"}}), HasSubstr("inside"));
  fs::remove_all(scratch / "sub dir");
  EXPECT_THAT(Bash("touch here"), HasSubstr("is gone"));
  EXPECT_EQ(Bash("ls"), "(no output)");
}

TEST_F(BashTool, OutputThatIsNoTextIsStoredAsValidJson) {
  EXPECT_EQ(Bash(R"(printf 'a\0b\377c')"), std::string("a\0b\xEF\xBF\xBD"
                                                       "c",
                                                       7));
}

TEST_F(BashTool, OutputIsBoundedAndKeepsBothEnds) {
  const std::string output = Bash("echo first; head -c 20000000 /dev/zero | tr '\\0' x; echo last");
  EXPECT_THAT(output,
              AllOf(StartsWith("first"), HasSubstr("bytes left out"), testing::EndsWith("last\n")));
  EXPECT_LT(output.size(), 30'100);
  EXPECT_LT(Bash("seq 100000; exit 1").size(), 10'100);
}

TEST_F(BashTool, ATimeoutEndsEveryDescendantEvenInAnotherGroup) {
  const ToolResult result =
      Call("Bash",
           {{"command", "trap '' TERM; timeout 600 sleep 600 & echo $!; wait"}, {"timeout", 1000}});
  EXPECT_THAT(result.text(), HasSubstr("Timed out after 1000 ms"));
  EXPECT_EQ(result.structured["interrupted"], true);
  EXPECT_TRUE(ProcessEnds(std::stoi(StringMember(result.structured, "stdout"))));
}

TEST_F(BashTool, DoesNotWaitForAChildThatKeepsItsPipes) {
  const int child = std::stoi(Bash("sleep 600 & echo $!"));
  EXPECT_EQ(kill(child, SIGKILL), 0);
}

TEST_F(BashTool, TheChildInheritsNoDescriptorOfOurs) {
  runner_options.store = OpenSqliteStore(scratch / "log.db").value();
  EXPECT_THAT(Bash("ls -l /proc/$$/fd; true"),
              AllOf(Not(HasSubstr("log.db")), Not(HasSubstr("anon_inode"))));
}

TEST_F(BashTool, ABackgroundCommandEndsWithTheSession) {
  replies = {Calls(
      {test::Use("a", "Bash",
                 {{"command", "echo $$ >new; mv new id; sleep 600"}, {"run_in_background", true}}),
       test::Use("b", "Bash", {{"command", "until [ -e id ]; do sleep 0.01; done"}})})};
  Run();
  EXPECT_TRUE(Logged<ToolFinished>().at(0).result.structured.contains("backgroundTaskId"));
  EXPECT_TRUE(ProcessEnds(std::stoi(scratch.Read("id"))));
}

}  // namespace
}  // namespace modrail::test
