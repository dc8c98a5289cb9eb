// `mod new`, `mod test`, `raise`, `hook`, `backtest --watch`, and mods in `check` and in plugins.

#include "tests/support/await.hpp"
#include "tests/support/program.hpp"

namespace modrail::test {
namespace {

class ModCommands : public Program {
 public:
  ModCommands() {
    project.Write(
        "model.json",
        R"([{"tool_calls": [{"id": "c", "name": "Bash", "input": {"command": "echo hello"}}]}, {"text": "done"}])");
    project.Write("guard.ts", R"(export function register(on) {
      on('tool.call', {command: /^rm/}, () => ({deny: 'no rm'}));
      on('tool.call', {command: 'ls'}, ($, e, next) => next({...e, command: 'ls -a'}));
      on('tool.call', {command: 'date'}, () => ({result: 'noon'}));
      on('tool.call', {command: 'boom'}, () => { throw new Error('it broke'); });
      on('tool.check', {input: {command: 'pwd'}}, () => ({decision: 'allow'}));
      on('tool.check', {input: {command: 'id'}}, async ($, e, next) => ({...await next(e), reason: 'seen'}));
      on('tool.call', {command: /^CAF\u00c9.$/i}, () => ({deny: 'no coffee'}));
      on('classic.PreToolUse', {command: 'push'}, () => ({ask: 'sure?'}));
      on('prompt.submit', {text: /password/}, () => ({drop: 'no passwords'}));
      on('tool.output', ($, e, next) => next({...e, text: e.text.replace('s3cret', '***')}));
      on('classic.Stop', async ($, e, next) => (await $.state.set('once', 1, {ifVersion: 0})).isSet ? {block: 'not yet'} : next(e));
    })");
  }

  Ended Hook(const std::string& event, Json input, const std::string& flags = "--mod guard.ts") {
    input.update({{"hook_event_name", event},
                  {"session_id", "cc"},
                  {"cwd", project.path()},
                  {"transcript_path", "/none"}});
    project.Write("input.json", input.dump());
    return Shell("modrail hook " + flags + " < input.json");
  }

  Json HookCall(const std::string& id, const std::string& command,
                const std::string& flags = "--mod guard.ts") {
    const Ended ended =
        Hook("PreToolUse",
             {{"tool_name", "Bash"}, {"tool_use_id", id}, {"tool_input", {{"command", command}}}},
             flags);
    EXPECT_EQ(ended.status, 0) << ended.error;
    return ended.json();
  }

  static std::string DecisionIn(const Json& output) {
    return StringMember(Member(output, "hookSpecificOutput"), "permissionDecision");
  }

  const std::string run =
      "modrail run --model script/model.json --permission-mode bypassPermissions --session s go ";
};

TEST_F(ModCommands, ANewScriptModPassesItsTestUntilItIsBroken) {
  for (const std::string language : {"ts", "py"}) {
    const std::string name = "my-" + language;
    EXPECT_EQ(Shell(Concat("modrail mod new ", name, " --lang ", language, " >/dev/null && cd ",
                           name, " && modrail mod test"))
                  .out,
              "ok    scenarios/forced-push.json\n1 passed, 0 failed\n");
    const Ended broken = Shell(
        Concat("sed -i s/push/pull/ ", name, "/", name, ".* && modrail mod test --json ", name));
    EXPECT_EQ(broken.status, 1);
    EXPECT_THAT(broken.json()["scenarios"][0]["problems"][0].get<std::string>(),
                HasSubstr(R"(expected "deny", found "allow")"));
    EXPECT_EQ(Shell("modrail mod new " + name).status, 2);
  }
  EXPECT_EQ(Shell("mkdir empty; modrail mod test empty").status, 2);
}

TEST_F(ModCommands, ANewModInCppBuildsOutsideTheTreeAndPassesItsTest) {
  const Ended ended = Shell(
      "modrail mod new native --lang cpp && cd native && cmake -G Ninja -B build && cmake --build "
      "build && ctest --test-dir build && modrail mod test");
  EXPECT_EQ(ended.status, 0) << ended.out << ended.error;
  EXPECT_THAT(ended.out, HasSubstr("1 passed"));
}

TEST_F(ModCommands, APluginsModuleGetsItsOptionsAndFailsClosedOnRequest) {
  project.Write(
      "p/.claude-plugin/plugin.json",
      R"({"name": "plug", "userConfig": {"count": {"default": 2}, "word": {"default": "a"}}})");
  project.Write("p/hooks/hooks.json", R"({"modules": ["./register.ts"]})");
  project.Write("p/hooks/register.ts", R"(export const register = (on, options) => {
    on('ui.render', () => {});
    on('classic.Setup', () => {});
    on('tool.call', ($) => { $.ui.invalidate(); throw new Error(`${$.plugin.name} ${options.count + 1} ${options.word}`); }); })");
  const Ended open = Shell(
      run +
      R"(--plugin-dir p --settings '{"pluginConfigs": {"plug": {"options": {"word": "b"}}}}')");
  EXPECT_THAT(open.error,
              AllOf(HasSubstr("a person decides): Error: plug 3 b"), HasSubstr("$ echo hello")));
  EXPECT_THAT(Shell(run + "--plugin-dir p --fail-closed --log other.db").error,
              HasSubstr("so it was refused"));
  const Ended checked = Shell("modrail check --json --plugin-dir p");
  EXPECT_EQ(checked.status, 0);
  EXPECT_EQ(checked.json()["handlers"], 3);
  EXPECT_EQ(checked.json()["problems"].size(), 2);
  EXPECT_THAT(checked.json()["problems"][0]["message"].get<std::string>(),
              HasSubstr("never raised"));
}

TEST_F(ModCommands, CheckLoadsModsButTellsThemOfNothing) {
  project.Write("m.py",
                "def register(on, options):\n    on('session.start', lambda host, *_: "
                "host.fs.write('ran', ''))\n");
  EXPECT_EQ(
      Shell("modrail check --json --mod m.py --mod '" MODRAIL_BIN_DIR "/../mods/tests_at_stop.so'")
          .json()["handlers"],
      2);
  EXPECT_FALSE(project.Has("ran"));
  project.Write("m.py", "import nowhere");
  EXPECT_THAT(Shell("modrail check --mod m.py").out,
              HasSubstr("No module named 'nowhere' (m.py:1)"));
  EXPECT_THAT(Shell("MODRAIL_ESBUILD=absent " + run + "--mod guard.ts").error,
              HasSubstr("it needs absent"));
  EXPECT_EQ(Shell(run + "--mod missing.ts").status, 2);
}

TEST_F(ModCommands, RaisePrintsTheAnswerAndTheTraceAndRunsNoTool) {
  const auto raise = [this](const std::string& event, const std::string& input) {
    return Shell("echo '" + input + "' | modrail raise " + event + " --mod guard.ts --json");
  };
  for (const char* input : {R"({"tool": "Bash", "input": {"command": "rm x"}})",
                            R"({"tool": "Bash", "command": "rm x"})",
                            R"({"tool_name": "Bash", "tool_input": {"command": "rm x"}})"}) {
    const Json raised = raise("tool.call", input).json();
    EXPECT_EQ(raised["answer"], (Json{{"deny", "no rm"}}));
    EXPECT_EQ(raised["trace"][0]["mod"], "guard");
  }
  EXPECT_EQ(raise("tool.call", R"({"tool": "Bash", "command": "touch made"})").json()["verdict"],
            "allow");
  EXPECT_FALSE(project.Has("made"));
  EXPECT_EQ(raise("Stop", "{}").json()["answer"]["block"], "not yet");
  EXPECT_EQ(raise("tool.call", R"({"tool": "Bash", "command": "boom"})").status, 1);
  EXPECT_THAT(raise("Stop", R"({"active": true})").error, HasSubstr("active: no such field"));
  EXPECT_EQ(raise("Stpo", "{}").status, 2);
  EXPECT_FALSE(fs::exists(log()));
}

TEST_F(ModCommands, AsAHookItAnswersInClaudeCodesWords) {
  EXPECT_EQ(HookCall("a", "echo"), Json::object());
  EXPECT_EQ(
      HookCall("b", "rm x"),
      R"({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "no rm"}})"_json);
  EXPECT_EQ(
      HookCall("c", "ls"),
      R"({"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": {"command": "ls -a"}}})"_json);
  EXPECT_EQ(DecisionIn(HookCall("d", "push")), "ask");
  EXPECT_EQ(DecisionIn(HookCall("e", "pwd")), "allow");
  EXPECT_THAT(HookCall("f", "date").dump(), HasSubstr("noon"));
  EXPECT_THAT(StringMember(HookCall("g", "boom"), "systemMessage"), HasSubstr("it broke"));
  EXPECT_EQ(DecisionIn(HookCall("h", "boom", "--mod guard.ts --fail-closed")), "deny");
  EXPECT_EQ(Hook("UserPromptSubmit", {{"prompt", "my password"}}).json()["decision"], "block");
  EXPECT_EQ(Hook("Stop", {}).json()["reason"], "not yet");
  EXPECT_EQ(Hook("Stop", {}).json(), Json::object());
  EXPECT_EQ(Hook("TeammateIdle", {}).status, 0);
  EXPECT_EQ(HookCall("i", "id"), Json::object());
  EXPECT_EQ(DecisionIn(HookCall("j", "café→")), "deny");
  project.Write(
      "cut.json",
      R"({"session_id": "cc", "hook_event_name": "Stop", "last_assistant_message": "a\ud83d"})");
  EXPECT_EQ(Shell("modrail hook --mod guard.ts < cut.json").status, 0);
}

TEST_F(ModCommands, AsAHookItLogsForWhyAndBacktestButKeepsNoSecret) {
  HookCall("a", "cat key");
  const Json output =
      Hook("PostToolUse", {{"tool_name", "Bash"},
                           {"tool_use_id", "a"},
                           {"tool_input", {{"command", "cat key"}}},
                           {"tool_response", {{"stdout", "k=s3cret"}, {"stderr", ""}}}})
          .json();
  EXPECT_EQ(output["hookSpecificOutput"]["updatedToolOutput"]["stdout"], "k=***");
  HookCall("b", "rm x");
  Hook("UserPromptSubmit", {{"prompt", "hello"}});
  EXPECT_EQ(Shell("grep -ral s3cret ~/.local").out, "");
  EXPECT_THAT(Shell("modrail why cc a").out, HasSubstr("k=***"));
  EXPECT_EQ(Shell("modrail why cc b --json").json()["says"][0]["by"], "guard");
  EXPECT_EQ(Shell("modrail backtest --mod guard.ts").status, 0);
  project.Write("new/guard.py",
                "def register(on, _):\n    on('tool.call', {'command': 'cat key'}, lambda *_: "
                "{'deny': 'no'})\n    on('prompt.submit', lambda *_: {'drop': 'no'})\n");
  Strings changes;
  const Json report = Shell("modrail backtest --json --mod new/guard.py").json();
  for (const Json& change : report["changes"])
    changes.push_back(StringMember(change, "tool_use_id") + " " + StringMember(change, "after"));
  EXPECT_THAT(changes, ElementsAre("a deny", "b allow", " deny"));
}

TEST_F(ModCommands, HooksTakeTurnsReadNoSettingsAndRefuseIfTheyCannotLoad) {
  project.Write(
      ".claude/settings.json",
      R"({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "modrail hook --mod guard.ts"}]}]}})");
  HookCall("a", "rm x");
  EXPECT_EQ(
      Shell("for i in 1 2 3 4; do modrail hook --mod guard.ts < input.json & done | grep -c deny")
          .out,
      "4\n");
  EXPECT_EQ(Shell(run + "--trust").status, 0);
  EXPECT_THAT(Shell("modrail why s.hook c").out, HasSubstr("echo hello"));
  EXPECT_EQ(Shell("modrail hook --mod missing.ts < input.json").status, 2);
  EXPECT_EQ(Hook("Stop", {}, "--mod missing.ts").status, 1);
}

TEST_F(ModCommands, AWatchedBacktestRunsAgainWhenAnImportIsSaved) {
  Shell(run);
  project.Write("m/words.ts", "export const word = 'nothing';");
  project.Write("m/m.ts",
                "import {word} from './words'; export const register = (on) => on('tool.call', "
                "{command: new RegExp(word)}, () => ({deny: 'no'}));");
  const Ended ended =
      Shell(R"(modrail backtest --watch --mod m/m.ts > m/out 2>&1 & trap "kill $!" EXIT
    await() { for _ in $(seq 300); do (($(grep -c Watching m/out) == $1)) && return; sleep 0.1; done; }
    await 1; echo 'export const = 1' > m/words.ts; await 2; echo "export const word = 'hello';" > m/words.ts; await 3; cat m/out)");
  EXPECT_THAT(ended.out, testing::MatchesRegex(".*changes: 0.*does not compile.*changes: 1.*"));
}

TEST_F(ModCommands, AModAsksThePersonAtTheTerminal) {
  project.Write("m.js",
                "export const register = (on) => on('tool.call', async ($) => ({deny: await "
                "$.ui.ask('Which?', ['red', 'blue'])}));");
  EXPECT_THAT(
      OnTerminal(run + "--mod m.js", {{"Type a number", "3\n"}, {"Type a number", "2\n"}}).out,
      HasSubstr("by m: blue"));
}

TEST_F(ModCommands, ABacktestCountsWhatForksShareOnceEvenWithoutTheOneBetween) {
  Shell(run + "&& modrail fork s --session middle && modrail fork middle --session last");
  EXPECT_EQ(Shell("modrail backtest s last --json").json()["decisions"], 1);
}

}  // namespace
}  // namespace modrail::test
