#include <re2/re2.h>

#include "modrail/mods/mod_file.hpp"
#include "modrail/testing.hpp"
#include "tests/support/program.hpp"

namespace modrail::test {
namespace {

using ExampleProgram = Program;
constexpr const char* kExamples = MODRAIL_SOURCE_DIR "/examples/mods";

TEST_F(ExampleProgram, TheEmbeddedRunnerRefusesOneRefundAndMakesTheOther) {
  const Ended ended = Shell("example_embed");
  EXPECT_EQ(ended.status, 0);
  EXPECT_EQ(ended.out, "refunded 20 euros\nI refunded the small order only.\n");
}

TEST_F(ExampleProgram, TheDemoMendsTheTestAndShowsEachWayToExamineAndUndoARun) {
  const Ended ended =
      Shell("MODRAIL_BIN='" MODRAIL_BIN_DIR "' '" MODRAIL_SOURCE_DIR "/scripts/demo'");
  EXPECT_EQ(ended.status, 0) << ended.error;
  EXPECT_THAT(ended.out, testing::MatchesRegex(".*FAIL.*scripted.*refused +Edit test.sh, by "
                                               "hooks.*now says:  PASS.*stderr +mend the code.*No "
                                               "divergence.*allow -> ask.*changes: 1,.*"));
  EXPECT_THAT(ended.out, testing::MatchesRegex(
                             ".*All tidy.*now says:  FAIL.*[+]total=0.*first fails after the Bash "
                             "call call_2_1.*removed +README.*now says:  PASS.*My own note.*"));
}

TEST(ExampleMods, AreShortAndPassTheirScenarios) {
  std::map<std::string, int> by_language;
  for (const auto& entry : fs::directory_iterator(kExamples)) {
    const fs::path& file = entry.path();
    if (!std::set<fs::path>{".cpp", ".ts", ".py"}.contains(file.extension())) continue;
    ++by_language[file.extension()];
    const std::string name = file.stem();
    const fs::path built = fs::path(MODRAIL_BIN_DIR) / "../mods" / (name + ".so");
    const fs::path scenario = fs::path(kExamples) / "scenarios" / (name + ".json");
    const Scratch cache;
    EXPECT_LT(std::ranges::count(ReadWhole(file), '\n'), 40) << file;
    EXPECT_TRUE(PassesFile(
        mods::LoadMod({.path = file.extension() == ".cpp" ? built : file, .cache = cache.path()}),
        scenario))
        << file;
  }
  EXPECT_THAT(by_language, ElementsAre(testing::Pair(".cpp", 2), testing::Pair(".py", 2),
                                       testing::Pair(".ts", 3)));
}

TEST_F(ExampleProgram, TheRedactorKeepsASecretOutOfEveryFileOfTheLog) {
  project.Write("config", "key=AKIA0000000000EXAMPL\n");
  project.Write(
      "model.json",
      R"([{"tool_calls": [{"name": "Bash", "input": {"command": "cat config; cat config >&2; false"}},
      {"name": "Read", "input": {"file_path": "config"}}, {"name": "Grep", "input": {"pattern": "key", "output_mode": "content", "path": "config"}}]}, {"text": "ok"}])");
  const std::string run =
      "modrail run --model script/model.json --permission-mode bypassPermissions go ";
  const std::string search =
      " >/dev/null && grep -ral AKIA0000 \"$HOME/.local\" \"$HOME/.cache\" | wc -l";
  EXPECT_EQ(Shell(run + "--session s --mod " + kExamples + "/redact_secrets.py" + search).out,
            "0\n");
  EXPECT_THAT(Shell("modrail show s").out, HasSubstr("key=[redacted]"));
  EXPECT_EQ(Shell(run + search).out, "1\n");
}

TEST_F(ExampleProgram, NotesOutlastTheirSession) {
  project.Write("model.json", "[]");
  const std::string run =
      std::string("modrail run --model script/model.json --mod ") + kExamples + "/notes.ts ";
  EXPECT_EQ(Shell(run + "'/note café first'").out, "Kept as note 1.\n");
  EXPECT_EQ(Shell(run + "/note").out, "- café first\n");
}

// A page quotes a file by a line that ends with its path and a colon, and then a code block.
TEST(Examples, AreQuotedAsTheyAre) {
  const fs::path top = MODRAIL_SOURCE_DIR;
  int quotes = 0;
  for (const auto& page : fs::directory_iterator(top / "docs")) {
    const std::string text = page.path().extension() == ".md" ? ReadWhole(page.path()) : "";
    re2::StringPiece rest(text);
    for (std::string file, quoted; RE2::FindAndConsume(
             &rest, R"((?s)`(examples/[^`]+)`:\n\n```\w+\n(.*?)```\n)", &file, &quoted);
         ++quotes)
      EXPECT_EQ(quoted, ReadWhole(top / file)) << page.path();
  }
  EXPECT_GE(quotes, 5);
}

}  // namespace
}  // namespace modrail::test
