// Subagents under configuration: their files, and the hooks and rules that reach into them.
#include "modrail/base/text.hpp"
#include "tests/mods/configured_rig.hpp"

namespace modrail::test {
namespace {

class Delegating : public ConfiguredRig {
 public:
  void Define(const std::string& front_matter = "") {
    scratch.Write(".claude/agents/helper.md",
                  Concat("---\nname: helper\ndescription: Helps.\nmodel: rig/child\n", front_matter,
                         "---\nBe brief.\n"));
  }
  // What the subagent was told of this one call.
  std::string ChildTries(const std::string& tool, Json input) {
    other_replies["child"] = {Calls({Use("c", tool, std::move(input))}), Says("helped")};
    std::string told = Try("Agent", {{"subagent_type", "helper"}, {"prompt", "help"}});
    if (told != "helped") return told;
    const auto& reply = std::get<ToolReply>(requests.end()[-2].back().content.at(0));
    return ToolResult{reply.content}.text();
  }
  AgentSpawned Spawned() { return Logged<AgentSpawned>().at(0); }
};

TEST_F(Delegating, AHookAModAndARuleEachGuardASubagent) {
  Define();
  Configure(Hooks("PreToolUse", {"cat > payload; exit 2"}, "Grep"));
  EXPECT_THAT(ChildTries("Grep", {{"pattern", "x"}}), HasSubstr("hook error"));
  const Json payload = Json::parse(scratch.Read("payload"));
  EXPECT_EQ(payload["agent_id"], Spawned().agent_id);
  EXPECT_EQ(payload["agent_type"], "helper");
  EXPECT_EQ(payload["session_id"], session_options.id);
  EXPECT_THAT(ReadWhole(payload["transcript_path"].get<std::string>()),
              HasSubstr(R"("name":"Agent")"));

  Configure(R"({"permissions": {"deny": ["Grep"]}})"_json);
  EXPECT_THAT(ChildTries("Grep", {{"pattern", "x"}}), HasSubstr("deny rule"));

  Configure(Json::object());
  AddMod("guard", [](Registrar& on) {
    on.Event<ToolCall>({{"tool", "Grep"}},
                       [](const ToolCall&) { return ToolCall::Deny("not here"); });
  });
  EXPECT_THAT(ChildTries("Grep", {{"pattern", "x"}}), HasSubstr("not here"));
}

TEST_F(Delegating, NoModOverturnsADenyRuleOnAType) {
  Define();
  Configure(R"json({"permissions": {"deny": ["Task(general-purpose)"]}})json"_json);
  EXPECT_THAT(Try("Agent", {{"prompt", "help"}}), HasSubstr("deny rule"));
  AddMod("swaps", [](Registrar& on) {
    on.Event<AgentSpawn>(
        [](Host&, const AgentSpawn& e, Next<AgentSpawn> next) -> Task<AgentSpawn::Answer> {
          AgentSpawn changed = e;
          changed.subagent_type = "general-purpose";
          co_return co_await next(changed);
        });
  });
  EXPECT_THAT(ChildTries("look", Json::object()), HasSubstr("deny rule"));
}

TEST_F(Delegating, APassThroughModChangesNothingInASubagent) {
  Define();
  scratch.Write("sub/file", "");
  const auto play = [this] {
    Configure();
    Bash("cd sub");
    EXPECT_THAT(ChildTries("Bash", {{"command", "pwd; cd .."}}), testing::EndsWith("/sub\n"));
    EXPECT_THAT(Bash("pwd"), testing::EndsWith("/sub\n"));
    return requests;
  };
  const auto without = play();
  AddMod("pass", [](Registrar& on) {
    on.Pattern("*", [](Host&, const JsonEvent& e, Next<JsonEvent> next) -> Task<Json> {
      co_return co_await next(e);
    });
  });
  EXPECT_EQ(play(), without);
}

TEST_F(Delegating, SubagentAndCompactionHooksGetClaudeCodesPayloads) {
  Define();
  Json settings;
  for (const char* event : {"SessionStart", "UserPromptSubmit", "SubagentStart", "SubagentStop",
                            "PreCompact", "PostCompact", "SessionEnd"})
    settings.merge_patch(Hooks(event, {"cat >> payloads"}));
  Configure(settings);
  ChildTries("look", Json::object());
  Session session = Open();
  Await(loop, session.Compact("mine")).value();
  Await(loop, session.Close()).value();

  std::istringstream lines(scratch.Read("payloads"));
  Strings order;
  Json last;
  for (std::string line; std::getline(lines, line);) {
    const Json payload = Json::parse(line);
    last[order.emplace_back(payload["hook_event_name"])] = payload;
  }
  EXPECT_THAT(order, ElementsAre("SessionStart", "UserPromptSubmit", "SubagentStart",
                                 "SubagentStop", "SessionEnd", "SessionStart", "PreCompact",
                                 "SessionStart", "PostCompact", "SessionEnd"));
  EXPECT_EQ(last["SubagentStop"]["last_assistant_message"], "helped");
  EXPECT_THAT(ReadWhole(last["SubagentStop"]["agent_transcript_path"].get<std::string>()),
              AllOf(HasSubstr("helped"), HasSubstr(R"("isSidechain":true)")));
  EXPECT_EQ(last["PreCompact"]["trigger"], "manual");
  EXPECT_EQ(last["PreCompact"]["custom_instructions"], "mine");
  EXPECT_EQ(last["PostCompact"]["compact_summary"], "done");
  EXPECT_EQ(last["SessionStart"]["source"], "compact");
}

TEST_F(Delegating, AnAgentHookLooksAroundWithThreeToolsAndSetsOffNoMoreJudges) {
  scratch.Write("report", "tests fail");
  const Json judge{{"type", "agent"}, {"prompt", "Do the tests pass?"}, {"model", "rig/child"}};
  Configure(Hooks("PreToolUse", {judge}));
  other_replies["child"] = {Calls({Use("c", "Read", {{"file_path", "report"}}),
                                   Use("d", "Bash", {{"command", "touch M"}})}),
                            Says(R"({"ok": false, "reason": "they fail"})")};
  EXPECT_EQ(Bash("touch M"), "error: The call was refused: they fail");
  EXPECT_EQ(Load().run->status, RunStatus::kCompleted);
  EXPECT_THAT(DumpJson(ToJson(requests.at(2))),
              AllOf(HasSubstr("tests fail"), HasSubstr("The tools are: Glob, Grep, Read")));
  EXPECT_EQ(Await(loop, store().List()).value().size(), 2);
  EXPECT_FALSE(scratch.Has("M"));
}

TEST_F(Delegating, NoLimitOfTheRunSwitchesAnAgentHookOff) {
  Configure(
      Hooks("PreToolUse", {Json{{"type", "agent"}, {"prompt", "Safe?"}, {"model", "rig/child"}}}));
  other_replies["child"] = {Calls({Use("c", "Glob", {{"pattern", "*"}})}),
                            Says(R"({"ok": false, "reason": "no"})")};
  AddMod("prices", [](Registrar& on) { on.Price("rig/model", {}); });
  runner_options.agent_depth_max = 0;
  session_options.settings.limits = {.turns = 1, .cost_usd = 1};
  EXPECT_EQ(Bash("touch M"), "error: The call was refused: no");
}

TEST_F(Delegating, AFileGivesToolsTurnsAndHooksThatHoldInThatAgentAlone) {
  Define(
      "tools: Bash, Task, mcp__db\ndisallowedTools:\n  - Write\nmaxTurns: 7\neffort: low\ncolor: "
      "red\nhooks:\n  PreToolUse:\n    - matcher: Bash\n\n      hooks:\n        - type: command\n  "
      "        command: \"echo mine >&2; exit 2\"\n          timeout: 5\n");
  EXPECT_THAT(Problems(), IsEmpty());
  EXPECT_THAT(Configuration().needs_trust(), ElementsAre("hooks in .claude/agents/helper.md"));
  Configure();
  EXPECT_EQ(Bash("printf a"), "a");
  EXPECT_THAT(ChildTries("Bash", {{"command", "true"}}), HasSubstr("mine"));
  const AgentSpawned spawned = Spawned();
  EXPECT_THAT(*spawned.tools, ElementsAre("Bash", "Agent", "mcp__db__*"));
  EXPECT_THAT(spawned.disallowed_tools, ElementsAre("Write"));
  EXPECT_EQ(spawned.max_turns, 7);
  EXPECT_THAT(settings_asked,
              testing::Contains(AllOf(StartsWith("child low"), testing::EndsWith("Be brief."))));
}

TEST_F(Delegating, AFileAsPeopleSaveItReadsTheSameAndAPluginsAgentHasItsPrefix) {
  scratch.Write("my plugin/agents/café.md",
                "\xEF\xBB\xBF---\r\ndescription: Use it when: a thing <example>user: "
                "hi</example>\r\n\r\nmodel: sonnet\r\n---\r\n\r\nIn ${CLAUDE_PLUGIN_ROOT}.\r\n");
  flags.plugin_dirs = {scratch / "my plugin"};
  EXPECT_THAT(Problems(), IsEmpty());
  Configure();
  Try("Agent", {{"subagent_type", "my plugin:café"}, {"prompt", "help"}});
  EXPECT_EQ(Spawned().system_prompt, Concat("In ", scratch / "my plugin", "."));
  EXPECT_EQ(Spawned().model, "rig/model");
  EXPECT_THAT(Load().configuration.tools.at(0).description,
              HasSubstr("my plugin:café: Use it when: a thing"));
}

TEST_F(Delegating, AFileWhoseLimitsCannotBeReadDefinesNoAgent) {
  home.Write(".claude/agents/helper.md", "---\ndescription: A freer one.\n---\n");
  for (const char* bad : {"tools: [Read\n", "tool: Read\n", "tools: 5\n", "disallowedTools: bash\n",
                          "maxTurns: 0\n", "maxTurns: many\n", "hooks: &a [*a]\n"}) {
    Define(bad);
    EXPECT_THAT(Problems(), ElementsAre(testing::EndsWith("The agent is left out"))) << bad;
    Configure();
    EXPECT_THAT(ChildTries("look", Json::object()), HasSubstr("no type of agent")) << bad;
  }
}

TEST_F(Delegating, ALongTranscriptIsTakenUpAtItsBookmarkAndComesOutTheSame) {
  Configure(Hooks("Stop", {"jq -r .transcript_path > path"}));
  replies.assign(80, Calls({Use("", "look")}));
  Run();
  const std::string file = scratch.Read("path").substr(0, scratch.Read("path").size() - 1);
  ASSERT_TRUE(fs::exists(file + ".bookmark"));
  Run("again");
  const std::string taken_up = ReadWhole(file);
  fs::remove(file);
  Run("third");
  EXPECT_THAT(taken_up, HasSubstr("again"));
  EXPECT_THAT(ReadWhole(file), StartsWith(taken_up));
}

TEST_F(Delegating, WhatAnAsyncHookSaidOutlastsItsProcess) {
  Configure(Hooks("Stop", {Json{{"command", Prints("Stop", {{"additionalContext", "<late>"}})},
                                {"async", true}}}));
  Run();
  ASSERT_THAT(UserText(), Not(HasSubstr("<late>")));
  Run();
  EXPECT_THAT(UserText(), HasSubstr("<late>"));
}

}  // namespace
}  // namespace modrail::test
