#include "examples/tests_at_stop.hpp"
#include "tests/mods/workspace_rig.hpp"
#include "tests/support/program.hpp"

namespace modrail::test {
namespace {

using ExampleProgram = Program;
using ExampleMod = WorkspaceRig;

TEST_F(ExampleProgram, TheEmbeddedRunnerRefusesOneRefundAndMakesTheOther) {
  const Ended ended = Shell("example_embed");
  EXPECT_EQ(ended.status, 0);
  EXPECT_EQ(ended.out, "refunded 20 euros\nI refunded the small order only.\n");
}

TEST_F(ExampleProgram, TheDemoMendsTheTestAndExplainsReplaysAndBacktestsItsRun) {
  const Ended ended =
      Shell("MODRAIL_BIN='" MODRAIL_BIN_DIR "' '" MODRAIL_SOURCE_DIR "/scripts/demo'");
  EXPECT_EQ(ended.status, 0) << ended.error;
  EXPECT_THAT(ended.out, testing::MatchesRegex(".*FAIL.*scripted.*refused +Edit test.sh, by "
                                               "hooks.*now says:  PASS.*stderr +mend the code.*No "
                                               "divergence.*allow -> ask.*changes: 1,.*"));
}

TEST_F(ExampleMod, TestsAtStopKeepsTheAgentAtWorkUntilTheyPass) {
  runner_options.mods = {{"tests", TestsAtStop, {{"command", "cat mended"}}}};
  replies = {Says("too soon"),
             Calls({test::Use("a", "Write", {{"file_path", "mended"}, {"content", "yes"}})}),
             Says("now")};
  EXPECT_EQ(Run().result, "now");
  EXPECT_THAT(UserText(), HasSubstr("The tests do not pass yet:\nExit code 1"));
  EXPECT_EQ(Logged<CallRequested>().size(), 2);
}

TEST(Examples, AreQuotedAsTheyAre) {
  const fs::path top = MODRAIL_SOURCE_DIR;
  for (const auto& [page, example] : {std::pair{"embedding.md", "embed.cpp"},
                                      std::pair{"writing-mods.md", "tests_at_stop.cpp"}}) {
    EXPECT_TRUE(ReadWhole(top / "docs" / page).find(ReadWhole(top / "examples" / example)) !=
                std::string::npos)
        << page;
  }
}

}  // namespace
}  // namespace modrail::test
