#include <absl/strings/str_split.h>

#include <fstream>

#include "modrail/events/table.hpp"
#include "mods/hooks/bridge.hpp"
#include "tests/mods/configured_rig.hpp"
#include "tests/support/loopback_server.hpp"

namespace modrail::test {
namespace {

class ClassicHooks : public ConfiguredRig {
 public:
  std::vector<Json> Lines(const std::string& name) const {
    std::vector<Json> lines;
    for (const auto line : absl::StrSplit(scratch.Read(name), '\n', absl::SkipEmpty()))
      lines.push_back(Json::parse(std::string(line)));
    return lines;
  }

  static Json OnAll(const Strings& events, const Json& handler) {
    Json settings;
    for (const std::string& event : events) settings.merge_patch(Hooks(event, {handler}));
    return settings;
  }
};

TEST(HookEvents, AreExactlyTheClassicEventsOfTheTableAndTheirAnswersFit) {
  std::size_t count = 0;
  boost::mp11::mp_for_each<EventTable>([&]<class E>(const E& fields) {
    if (!E::kName.starts_with("classic.")) return;
    ++count;
    const mods::HookEvent* event = mods::FindHookEvent(E::kName.substr(8));
    ASSERT_NE(event, nullptr) << E::kName;
    EXPECT_TRUE(event->matched.empty() || ToJson(fields).contains(event->matched)) << E::kName;
    const mods::hooks::Hook hook{.event = event, .type = "command"};
    const std::string out =
        R"({"continue": false, "hookSpecificOutput": {"additionalContext": "c", "hookEventName": ")" +
        std::string(event->name) + "\"}}";
    const Json answer =
        AnswerOf(*event, Interpret(hook, {.exit_code = 2, .out = out}, ToJson(fields)));
    EXPECT_EQ(Failure(FromJson<typename E::Answer>(answer, Strictness::kStrict)), "ok") << E::kName;
  });
  EXPECT_EQ(count, 32);
  EXPECT_EQ(mods::HookEvents().size(), 32);
}

TEST(HookMatcher, IsEverythingAListOrAnUnanchoredRegex) {
  const auto matches = [](const char* matcher, const char* name) {
    return mods::NameMatcher::Compile(matcher).value().Matches(name);
  };
  EXPECT_TRUE(matches("", "Bash") && matches("*", "Bash") &&
              matches("Edit | Write,Bash", "Write") && matches("Edit.*", "NotebookEdit") &&
              matches("Task", "Agent") && matches("^(?!Read$)", "Bash"));
  EXPECT_FALSE(matches("Edit", "NotebookEdit") || matches("bash", "Bash") ||
               matches("mcp__db", "mcp__db__query") || matches("^(?!Read$)", "Read"));
}

TEST_F(ClassicHooks, GetEachEventInClaudeCodesForm) {
  flags.permission_mode = "acceptEdits";
  Configure(OnAll(
      {"SessionStart", "UserPromptSubmit", "PreToolUse", "PermissionRequest", "PermissionDenied",
       "PostToolUse", "PostToolUseFailure", "PostToolBatch", "Stop", "StopFailure", "SessionEnd"},
      "cat >>events"));
  replies = {
      Calls({Use("a", "Bash", {{"command", "echo hi"}}), Use("b", "Bash", {{"command", "make"}}),
             Use("c", "Bash", {{"command", "false"}})}),
      Says("bye"), ModelError{ErrorCode::kRateLimit, "slow"}};
  Run("first");
  std::map<std::string, Json> events;
  Strings order;
  for (const Json& line : Lines("events"))
    events.emplace(order.emplace_back(line["hook_event_name"]), line);
  EXPECT_THAT(order, testing::ElementsAreArray<std::string>(
                         {"SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse",
                          "PreToolUse", "PermissionRequest", "PermissionDenied", "PreToolUse",
                          "PostToolUseFailure", "PostToolBatch", "Stop", "SessionEnd"}));
  Json post = events["PostToolUse"];
  EXPECT_EQ(post["prompt_id"], events["UserPromptSubmit"]["prompt_id"]);
  for (const char* varying : {"prompt_id", "transcript_path", "duration_ms"})
    EXPECT_EQ(post.erase(varying), 1);
  EXPECT_EQ(post, (Json{{"hook_event_name", "PostToolUse"},
                        {"session_id", "s1"},
                        {"cwd", scratch.path()},
                        {"permission_mode", "acceptEdits"},
                        {"model", "model"},
                        {"tool_name", "Bash"},
                        {"tool_use_id", "a"},
                        {"tool_input", {{"command", "echo hi"}}},
                        {"tool_response",
                         {{"stdout", "hi"},
                          {"stderr", ""},
                          {"interrupted", false},
                          {"isImage", false},
                          {"noOutputExpected", false}}}}));
  EXPECT_EQ(events["SessionStart"]["source"], "startup");
  EXPECT_EQ(events["UserPromptSubmit"]["prompt"], "first");
  EXPECT_EQ(events["PostToolUseFailure"]["error"], "Exit code 1\n");
  EXPECT_EQ(
      events["PostToolBatch"]["tool_calls"][0],
      R"({"tool_name": "Bash", "tool_use_id": "a", "tool_input": {"command": "echo hi"}, "tool_response": "hi\n"})"_json);
  EXPECT_EQ(events["Stop"]["last_assistant_message"], "bye");
  Run("second");
  EXPECT_EQ(Lines("events").end()[-2]["error"], "rate_limit");
}

TEST_F(ClassicHooks, RunTogetherAndCombineInConfigurationOrder) {
  const auto rewrites = [](const std::string& text) {
    return Prints("PreToolUse", {{"updatedInput", {{"text", text}}}, {"additionalContext", text}});
  };
  Configure(
      Hooks("PreToolUse", {"until [ -e second ]; do sleep 0.01; done; sleep 0.1;" + rewrites("one"),
                           "touch second;" + rewrites("two")}));
  EXPECT_EQ(Try("look", Json::object()), "two");
  EXPECT_THAT(UserText(), testing::MatchesRegex(".*one.*two.*"));
  Configure(Hooks("PreToolUse", {Decides("allow", "a"), Decides("deny", "b"), Decides("ask", "c"),
                                 Decides("deny", "d") + "; touch M"}));
  EXPECT_THAT(Try("look", Json::object()), testing::EndsWith("refused: b\nd"));
  EXPECT_TRUE(scratch.Has("M"));
}

TEST_F(ClassicHooks, EachProcessIsInTheLogAndIsNotRunAgainOnResume) {
  Configure(Hooks("PreToolUse", {"echo out; echo err >&2; echo >>ran; exit 7"}));
  Try("look", Json::object());
  for (const Record& record : Log()) {
    const auto* effect = record.As<EffectFinished>();
    if (effect == nullptr || effect->kind != "hook") continue;
    EXPECT_EQ(effect->value["exit_code"].dump() + effect->value["stdout"].dump() +
                  effect->value["stderr"].dump(),
              R"(7"out\n""err\n")");
    EXPECT_TRUE(effect->value["duration_ms"].is_number());
    Await(loop, runner_options.store->Fork({"s1", record.seq}, "cut")).value();
  }
  session_options.id = "cut";
  EXPECT_EQ(Resume().value().status, RunStatus::kCompleted);
  EXPECT_EQ(scratch.Read("ran"), "\n");
}

TEST_F(ClassicHooks, IfSelectsByRuleAndDoubtSelects) {
  Configure(Hooks("PreToolUse", {{{"command", "exit 2"}, {"if", "Bash(git push *)"}},
                                 {{"command", "exit 2"}, {"if", "Bash(echo * > *)"}},
                                 {{"command", "exit 2"}, {"if", "Edit(src/**)"}}}));
  for (const char* command :
       {"A=1 git push", "echo `git push x`", "git $VERB", "echo a >M", "echo 'open"})
    EXPECT_THAT(Bash(command), HasSubstr("hook error")) << command;
  EXPECT_EQ(Bash("echo git push"), "git push\n");
  EXPECT_THAT(Try("Write", {{"file_path", "src/a"}, {"content", ""}}), HasSubstr("hook error"));
  EXPECT_THAT(Try("Write", {{"file_path", "lib/src/a"}, {"content", ""}}), StartsWith("Created"));
}

TEST_F(ClassicHooks, JsonOutputBlocksHaltsAndTellsTheUser) {
  Configure(Hooks("UserPromptSubmit",
                  {R"(echo '{"decision": "block", "reason": "no", "systemMessage": "note"}')"}));
  EXPECT_EQ(Run().error.value().message, "no");
  EXPECT_EQ(Notices(), "note\n");
  for (const char* event : {"SessionStart", "PreToolUse", "PostToolUse", "PostToolBatch", "Stop"}) {
    Configure(Hooks(event, {R"(echo '{"continue": false, "stopReason": "halt"}')"}));
    replies = {Calls({Use("a", "look")})};
    EXPECT_EQ(Run().error.value_or(Error()).message, "halt") << event;
  }
  Configure(Hooks("PreToolUse", {R"(echo '{"decision": "block", "reason": "legacy"}'; exit 1)"}));
  EXPECT_THAT(Bash("true"), testing::EndsWith("legacy"));
}

TEST_F(ClassicHooks, ADecisionInTheWrongShapeIsNeverLostInSilence) {
  for (const char* json :
       {R"({"permissionDecision": "deny"})",
        R"({"hookSpecificOutput": {"permissionDecision": "deny"}})", R"({"decision": "deny"})",
        R"({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "Deny"}})",
        R"({"decision": "block")"}) {
    Configure(Hooks("PreToolUse", {"echo '" + std::string(json) + "'"}));
    Bash("true");
    EXPECT_THAT(Notices(), StartsWith("asked: the hook")) << json;
  }
}

TEST_F(ClassicHooks, PostToolUseReplacesOutputThatHasTheToolsShape) {
  Configure(Hooks(
      "PostToolUse",
      {Prints("PostToolUse", {{"updatedToolOutput", {{"stdout", "clean"}, {"stderr", ""}}}})}));
  EXPECT_EQ(Bash("echo secret"), "clean");
  EXPECT_THAT(Try("Read", {{"file_path", scratch.Write("f", "text")}}), HasSubstr("text"));
  EXPECT_THAT(Notices(), HasSubstr("lacks the tool's shape"));
}

TEST_F(ClassicHooks, PermissionRequestAnswersAndItsRulesLastForTheSession) {
  flags.permission_mode.reset();
  const Json rule =
      R"({"type": "addRules", "behavior": "allow", "destination": "session", "rules": [{"toolName": "Bash", "ruleContent": "touch *"}]})"_json;
  Configure(
      Hooks("PermissionRequest",
            {"echo >>asked;" +
             Prints("PermissionRequest",
                    {{"decision", {{"behavior", "allow"}, {"updatedPermissions", {rule}}}}})}));
  Bash("touch A");
  Bash("touch M");
  EXPECT_TRUE(scratch.Has("A") && scratch.Has("M"));
  EXPECT_EQ(scratch.Read("asked"), "\n");
  Json settings = Hooks(
      "PermissionRequest",
      {Prints(
          "PermissionRequest",
          {{"decision", {{"behavior", "allow"}, {"updatedInput", {{"command", "touch M"}}}}}})});
  settings["permissions"]["ask"] = {"Bash(touch *)"};
  Configure(settings);
  EXPECT_THAT(Bash("make"),
              HasSubstr("a hook changed the input, and then it matches the ask rule"));
}

TEST_F(ClassicHooks, AnAsyncHookDecidesNothingAndSpeaksAtTheNextTurn) {
  const std::string late =
      "until [ -e M ]; do sleep 0.01; done;" +
      Prints("PreToolUse", {{"additionalContext", "later"}, {"permissionDecision", "deny"}});
  Configure(Hooks("PreToolUse", {{{"command", late}, {"async", true}}}, "Bash"));
  AddMod("patient", [this](Registrar& on) {
    on.Event<PostToolBatch>([this](Host& host, const PostToolBatch& e,
                                   Next<PostToolBatch> next) -> Task<Feedback> {
      const auto spoke = [](const Record& record) { return record.As<NoticeLogged>() != nullptr; };
      while (scratch.Has("M") &&
             std::ranges::none_of((co_await host.ReadRecords(0)).value(), spoke))
        co_await Delay(5ms);
      co_return co_await next(e);
    });
  });
  EXPECT_EQ(Bash("touch M"), "(no output)");
  EXPECT_THAT(UserText(), HasSubstr("later"));
  EXPECT_THAT(Notices(), HasSubstr("cannot decide"));
  Configure(Hooks("Stop", {{{"command", "touch brief"}, {"async", true}},
                           {{"command", "echo $$ >child; sleep 600"}, {"async", true}}}));
  Run();
  EXPECT_TRUE(scratch.Has("brief") && ProcessEnds(std::stoi(scratch.Read("child"))));
}

TEST_F(ClassicHooks, AnHttpHookPostsTheEventAndOnlyItsBodyDecides) {
  const LoopbackServer server(
      {{{R"({"decision": "block", "reason": "remote"})"}}, {{"no"}, 403}, {}});
  Json settings = Hooks("PreToolUse", {{{"type", "http"},
                                        {"url", server.url() + "/hook"},
                                        {"allowedEnvVars", {"TOKEN"}},
                                        {"headers", {{"x-key", "Bearer $TOKEN ${OTHER}."}}}}});
  settings["env"] = {{"TOKEN", "t0"}, {"OTHER", "secret"}};
  Configure(settings);
  EXPECT_THAT(Bash("echo 1"), testing::EndsWith("remote"));
  EXPECT_THAT(Bash("echo 2"), HasSubstr("needs approval"));
  EXPECT_EQ(Bash("echo 3"), "3\n");
  EXPECT_THAT(Notices(), testing::MatchesRegex("asked: [^\n]*HTTP 403\n"));
  EXPECT_EQ(server.requests().at(0).headers.at("x-key"), "Bearer t0 .");
  EXPECT_EQ(server.requests().at(0).json()["tool_input"]["command"], "echo 1");
  settings["allowedHttpHookUrls"] = {"https://*"};
  EXPECT_THAT(Problems(settings), ElementsAre(HasSubstr("not in allowedHttpHookUrls")));
}

TEST_F(ClassicHooks, APromptHookAsksAModelOutsideTheConversation) {
  Configure(Hooks("Stop", {{{"type", "prompt"}, {"prompt", "Is it done? $ARGUMENTS"}}}));
  replies = {Says("first"), Says("```json\n{\"ok\": false, \"reason\": \"not yet\"}\n```"),
             Says("second"), Says(R"({"ok": true})")};
  EXPECT_EQ(Run().result, "second");
  EXPECT_THAT(TextOf(requests.at(1).at(0).content),
              AllOf(StartsWith("Is it done? {"), HasSubstr(R"("last_assistant_message":"first")")));
  EXPECT_THAT(UserText(), AllOf(HasSubstr("not yet"), Not(HasSubstr("Is it done"))));
  Configure(Hooks("PreToolUse", {{{"type", "prompt"}, {"prompt", "Safe?"}}}));
  replies = {Calls({Use("a", "change")}), Says(R"({"ok": false, "reason": "unsafe"})")};
  EXPECT_EQ(Run().error.value().message, "unsafe");
  EXPECT_THAT(ran, IsEmpty());
}

TEST_F(ClassicHooks, TheTranscriptIsUpToDateAndOnlyGrows) {
  const std::string copy =
      R"sh(path=$(sed 's/.*"transcript_path":"\([^"]*\)".*/\1/'); echo -n "$path" >path; cp "$path" copy)sh";
  Configure(OnAll({"PreToolUse", "Stop"}, copy + "; cat copy | wc -l >>counts"));
  Bash("echo hi");
  const std::string first = scratch.Read("copy");
  const fs::path file = scratch.Read("path");
  fs::create_hard_link(file, scratch / "same");
  Bash("echo again");
  EXPECT_EQ(scratch.Read("counts"), "2\n4\n6\n8\n");
  EXPECT_THAT(scratch.Read("same"),
              AllOf(StartsWith(first), HasSubstr("again"), HasSubstr(R"("role":"assistant")")));
  const std::vector<Json> lines = Lines("copy");
  EXPECT_EQ(lines[0]["message"], (Json{{"role", "user"}, {"content", "go"}}));
  EXPECT_EQ(lines[1]["message"]["content"][0]["input"]["command"], "echo hi");
  EXPECT_EQ(lines[2]["toolUseResult"]["stdout"], "hi");
  EXPECT_EQ(lines[4]["parentUuid"], lines[3]["uuid"]);
  const std::string whole = scratch.Read("copy");
  std::ofstream(file) << "something else";
  Run();
  EXPECT_THAT(scratch.Read("copy"), StartsWith(whole));
}

}  // namespace
}  // namespace modrail::test
