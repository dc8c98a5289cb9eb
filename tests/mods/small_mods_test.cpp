#include "modrail/mods/builtin.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {
namespace {

using SmallMods = Rig;

TEST_F(SmallMods, AnOptionThatAModDoesNotKnowFailsTheOpening) {
  runner_options.mods = {mods::Anthropic({{"retrys", 1}})};
  EXPECT_EQ(Failure(TryRun()), R"(miswired: mod "anthropic": bad options: /retrys: no such field)");
}

TEST_F(SmallMods, TheSystemPromptTakesTheProjectsInstructionsOncePerSession) {
  runner_options.mods = {mods::SystemPrompt()};
  scratch.Write("CLAUDE.md", "\xEF\xBB\xBFUse tabs.\r\nBe kind.");
  Run();
  scratch.Write("AGENTS.md", "Use spaces.");
  Run();
  EXPECT_THAT(Load().configuration.system,
              testing::EndsWith("from CLAUDE.md:\n\nUse tabs.\nBe kind."));
  session_options.id = "new";
  Run();
  EXPECT_THAT(Load().configuration.system, AllOf(HasSubstr("Use spaces."), Not(HasSubstr("tabs"))));
}

TEST_F(SmallMods, InstructionsThatCannotBeReadAreNotLeftOutInSilence) {
  runner_options.mods = {mods::SystemPrompt()};
  scratch.Write("AGENTS.md", std::string("\xFF\xFEU\0s\0", 6));
  Run();
  EXPECT_THAT(Logged<NoticeLogged>().at(0).text, HasSubstr("AGENTS.md is not UTF-8"));
}

TEST_F(SmallMods, AScriptPlaysItsRepliesAcrossOpeningsHoweverItWasSaved) {
  runner_options.mods = {mods::Script()};
  scratch.Write("my script.json",
                "\xEF\xBB\xBF[\r\n\r\n{\"tool_calls\": [{\"name\": \"look\"}]},\r\n{\"text\": "
                "\"é\"}, {\"text\": \"two\"}]\r\n");
  session_options.settings.model = "script/my script.json";
  EXPECT_EQ(Run().result, "é");
  EXPECT_EQ(ran.size(), 1);
  EXPECT_EQ(Run().result, "two");
  EXPECT_THAT(Run().error.value().message, HasSubstr("has no reply 4"));
}

TEST_F(SmallMods, ABadScriptIsNamedWithThePlace) {
  runner_options.mods = {mods::Script()};
  session_options.settings.model = "script/s.json";
  EXPECT_THAT(Failure(TryRun()), HasSubstr("s.json: No such file"));
  scratch.Write("s.json", R"([{"text": "a"}, {"tool_call": []}])");
  EXPECT_THAT(Failure(TryRun()), HasSubstr("s.json: /1/tool_call: no such field"));
  scratch.Write("s.json", "[\n{\"text\": \"a\"},]");
  EXPECT_THAT(Failure(TryRun()), HasSubstr("line 2"));
}

}  // namespace
}  // namespace modrail::test
