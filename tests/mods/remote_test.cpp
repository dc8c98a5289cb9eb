// Mods in processes of their own: the protocol, the hosts, and Claude Code's shapes.

#include "modrail/engine/control.hpp"
#include "modrail/engine/replay.hpp"
#include "modrail/mods/mod_file.hpp"
#include "modrail/testing.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {
namespace {

class Remote : public Rig {
 public:
  Remote() {
    replays = false;
  }  // ExpectReplay does it where a second host process is worth its time.

  Mod FileMod(const std::string& name, const std::string& source) {
    return mods::LoadMod({.path = scratch.Write(name, source), .cache = scratch / "cache"});
  }
  void Use(const std::string& name, const std::string& source) {
    runner_options.mods = {FileMod(name, source)};
  }
  static std::string Js(const std::string& body) {
    return "export function register(on, options) {\n" + body + "\n}";
  }

  void CallEach(const Strings& texts) {
    for (const std::string& text : texts)
      replies.emplace_back(Calls({test::Use(text, "change", {{"text", text}})}));
    Run();
  }

  Strings Notices() {
    Strings texts;
    for (const NoticeLogged& notice : Logged<NoticeLogged>()) texts.push_back(notice.text);
    return texts;
  }

  void ExpectReplay() {
    std::vector<Mod> all = runner_options.mods;
    all.push_back(runner_options.builtin_mods.at(0));
    const auto report =
        Await(loop, Replay(runner_options.store, session_options.id,
                           {[&](const SessionOpened&) -> Result<std::vector<Mod>> { return all; },
                            runner_options.handler_budget}));
    EXPECT_EQ(ToJson(report.value().divergence), nullptr);
  }

  testing::AssertionResult Holds(const std::string& body, const std::string& scenario) {
    return Passes(FileMod("m.ts", Js(body)), Json::parse(scenario));
  }
};

constexpr const char* kUnrulyJs = R"(let greeting;
  on('session.start', async ($, e, next) => { greeting = await $.random.bytes(4); $.ui.log(greeting); return next(e); });
  on('tool.call', async ($, e, next) => {
    process.stdout.write('{"jsonrpc": "2.0", "id": 3, "result": {"deny": "a print"}}\nno line break');
    if (e.text === 'die') process.exit(4);
    while (e.text === 'spin');
    if (e.text === 'hang') await new Promise(() => {});
    $.ui.log(greeting);
    return next(e);
  });)";

constexpr const char* kUnrulyPython = R"(import asyncio, os
def register(on, options):
    kept = {}
    @on("session.start")
    async def start(host, e, next):
        kept["greeting"] = await host.random.bytes(4)
        await host.ui.log(kept["greeting"])
        return await next(e)
    @on("tool.call")
    async def call(host, e, next):
        os.write(1, b'{"jsonrpc": "2.0", "id": 3, "result": {"deny": "a print"}}\nno line break')
        if e["text"] == "die": os._exit(4)
        while e["text"] == "spin": pass
        if e["text"] == "hang": await asyncio.Event().wait()
        await host.ui.log(kept["greeting"])
        return await next(e)
)";

class Unruly : public Remote, public testing::WithParamInterface<bool> {};

TEST_P(Unruly, AProcessThatDiesSpinsOrHangsFailsThatHandlerAndIsStartedAgain) {
  GetParam() ? Use("m.py", kUnrulyPython)
             : Use("m.js", Js(kUnrulyJs) + "export const failClosed = true;");
  runner_options.handler_budget = 2s;
  CallEach({"die", "one", "spin", "two", "hang", "three"});
  EXPECT_THAT(ran, ElementsAre("one", "two", "three"));
  EXPECT_THAT(Told("die"), HasSubstr("its process exited with status 4"));
  EXPECT_THAT(Told("spin"), HasSubstr("of its own time"));
  EXPECT_EQ(Logged<HandlerFailed>().size(), 3);
  EXPECT_THAT(Notices(), AllOf(testing::SizeIs(4), testing::Each(Notices().at(0))));
  ExpectReplay();
}
INSTANTIATE_TEST_SUITE_P(, Unruly, testing::Bool(),
                         [](const auto& python) { return python.param ? "Python" : "Node"; });

TEST_F(Remote, AModThatIsNoGuardFailsOpenButNeverInSilenceAndItsCatchAnswersATimeout) {
  Use("m.ts", "export const onFailure = 'allow'; " +
                  Js(R"(on('tool.call', {text: 'a'}, () => { throw new Error('it broke'); });
    on('tool.call', {text: 'b'}, () => { for (;;); }).catch(($, e, next) => ({deny: next.error.kind}));
    on('tool.call', {text: 'c'}, () => {});)"));
  runner_options.handler_budget = 2500ms;
  CallEach({"a", "b", "c"});
  EXPECT_THAT(ran, ElementsAre("a", "c"));
  EXPECT_THAT(Told("b"), HasSubstr("timeout"));
  EXPECT_EQ(Logged<HandlerFailed>().at(0).message, "Error: it broke (m.ts:2)");
  EXPECT_THAT(Logged<HandlerFailed>().at(2).message, HasSubstr("returned nothing"));
  ExpectReplay();
}

TEST_F(Remote, IfItDiesWhileTheToolRunsTheResultStands) {
  Use("m.js", Js("on('tool.call', ($, e, next) => { next(e); process.exit(1); });"));
  replies = {Calls({test::Use("a", "change", {{"text", "slow"}, {"ms", 200}})})};
  Run();
  EXPECT_EQ(Told("a"), "slow");
  EXPECT_EQ(Logged<HandlerFailed>().at(0).sequel, "kept");
}

TEST_F(Remote, ACancelAbortsTheSignal) {
  Use("m.js", "import {writeFileSync} from 'node:fs';" + Js(R"(on('tool.call', ($, e, next) => {
    next.signal.onabort = () => writeFileSync('aborted', ''); return next(e); });
    on('session.end', async ($, e, next) => next(e));)"));
  replies = {Calls({test::Use("a", "change", {{"ms", 20000}})})};
  OnCommitted<ToolStarted>(
      [this](const ToolStarted&) { return CancelRun(runner_options.store, "s"); });
  EXPECT_EQ(Run().status, RunStatus::kCancelled);
  EXPECT_TRUE(scratch.Has("aborted"));
}

TEST_F(Remote, AProgramInAnyLanguageIsAModAndOtherEventsCostItNothing) {
  Use("guard", R"(#!/bin/sh
read -r line
printf 'a print' && echo '{"jsonrpc":"2.0","id":1,"result":{"handlers":[{"event":"tool.call","matcher":{"text":{"$regex":"^B","flags":"i"}}}]}}'
while read -r line; do echo "$line" >> asked; echo '{"jsonrpc":"2.0","id":2,"result":{"deny":"no b"}}'; done)");
  fs::permissions(scratch / "guard", fs::perms::owner_all);
  CallEach({"a", "b", "c"});
  EXPECT_THAT(ran, ElementsAre("a", "c"));
  EXPECT_EQ(Json::parse(scratch.Read("asked"))["params"]["e"],
            R"({"tool": "change", "tool_use_id": "b", "text": "b"})"_json);
}

TEST_F(Remote, WhatCannotLoadNamesTheModAndTheCause) {
  for (const auto& [name, source, cause] : std::vector<std::array<std::string, 3>>{
           {"m.ts", "export const = 1", "does not compile"},
           {"m.ts", "export const x = 1", "no function called register"},
           {"m.ts", Js("on('tool.cal', () => {})"), "write tool.call"},
           {"m.ts", Js("on('PreToolUse', () => {})"), "write classic.PreToolUse"},
           {"m.ts", Js("on('tool.call', /Bash/, () => {})"), "a matcher is an object"},
           {"m.py", "def register(:", "SyntaxError"},
           {"m.py", "import os\nos._exit(3)", "exited with status 3"},
           {"m.txt", "", "is no .so"},
           {"m.so", "junk", "is no modrail mod"}}) {
    Use(name, source);
    EXPECT_THAT(Failure(TryRun()), AllOf(StartsWith("miswired: mod \"m\""), HasSubstr(cause)));
  }
}

TEST_F(Remote, OneThatDiesInTheMiddleOfAMessageGivesItsStatus) {
  Use("m", "#!/bin/sh\nprintf '{\"jsonrpc\": '\nexit 5");
  fs::permissions(scratch / "m", fs::perms::owner_all);
  EXPECT_THAT(Failure(TryRun()), HasSubstr("exited with status 5"));
}

TEST_F(Remote, ASharedObjectOfAnotherBuildIsRefusedWithBothNamed) {
  std::string bytes = ReadWhole(MODRAIL_BIN_DIR "/../mods/subject.so");
  bytes.replace(bytes.find("modrail " MODRAIL_VERSION " (headers") + 8, 1, "9");
  Use("old.so", bytes);
  EXPECT_THAT(Failure(TryRun()),
              testing::MatchesRegex(
                  ".*built for modrail 9.*this program is modrail " MODRAIL_VERSION ".*Rebuild.*"));
}

TEST_F(Remote, EveryEndingLoadsAsAModuleWithItsImports) {
  scratch.Write("reason.ts", "export const reason: string = 'imported é';");
  for (const char* ending : {".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"}) {
    const std::string drawing =
        std::string_view(ending).ends_with('x') ? "$.ui.open(<Box>{e.tool}</Box>);" : "";
    Use(std::string("m") + ending,
        "\xEF\xBB\xBFimport {reason} from './reason';\r\nconst Box = 1;" +
            Js("on('tool.call', ($, e) => {" + drawing + "return {deny: reason}; });"));
    EXPECT_THAT(Call("look", Json::object()).text(), HasSubstr("imported é")) << ending;
  }
}

TEST_F(Remote, PassingEveryEventOnChangesNothing) {
  Use("m.js", Js("on('*', async ($, e, next) => { await $.session.id(); return "
                 "structuredClone(await next(structuredClone(e))); });"));
  replies = {Reply{{Thinking{"hm", {{"signature", "x"}}}, Text{"first"},
                    test::Use("a", "change", {{"tool", "mine"}, {"n", 9007199254740993}})},
                   StopReason::kToolUse},
             Calls({test::Use("b", "fail")})};
  Run();
  EXPECT_EQ(ToJson(Logged<HandlerFailed>()), Json::array());
  for (const HandlerActed& acted : Logged<HandlerActed>())
    EXPECT_EQ(acted.event + DumpJson(acted.after), "");
  ExpectReplay();
}

TEST_F(Remote, TheFiveExportsKeepState) {
  Use("m.ts", "import {atom, read, update, derive, memberOf} from 'claude-code';" + Js(R"(
    const count = atom({plugin: 'm', key: 'count'}, 10);
    on('classic.Stop', async ($, e, next) => {
      await Promise.all([1, 2, 3].map((n) => update($, count, (value) => value + n)));
      const member = memberOf(count, {requestId: 'r'});
      const reshaped = atom(count.ref, 'unset', {shape: 2});
      $.ui.log(await read($, derive([count, member, reshaped], (...all) => all.join())));
      await $.ui.open({id: 'pane'}).catch(() => {});
      await update($, count, () => null);
      $.ui.log(`${await read($, count)}`);
      return next(e);
    });)"));
  Run();
  EXPECT_THAT(Notices(), ElementsAre("16,10,unset", "null"));
  ExpectReplay();
}

TEST_F(Remote, AnEditedRecordLeavesTheTextUnlessThatHasWhatWasTakenOut) {
  AddMod("tools", [](Registrar& on) {
    on.Tool({.name = "edit", .run = [](Host&, const ToolInvocation& call) -> Task<ToolResult> {
               co_return ToolResult::Success(call.input["say"], {{"file", "a\nhunter2 b"}});
             }});
  });
  runner_options.mods.push_back(FileMod(
      "m.ts", Js("on('tool.output', ($, e, next) => next({...e, result: {file: 'a\\n*** b'}}))")));
  EXPECT_EQ(Call("edit", {{"say", "Edited"}}).text(), "Edited");
  EXPECT_EQ(Call("edit", {{"say", "It has hunter2."}}).text(), R"({"file":"a\n*** b"})");
}

TEST_F(Remote, ClassicEventsHaveClaudeCodesShapes) {
  EXPECT_TRUE(Holds(
      R"(
    on('classic.UserPromptSubmit', ($, e) => ({additionalContext: [`${e.hook_event_name} ${e.prompt} ${e.session_id}`], sessionTitle: 'x'}));
    on('classic.PreToolUse', {command: 'a'}, async ($, e, next) => ({...await next(e), updatedInput: {command: 'A'}}));
    on('classic.PreToolUse', {command: /^[bc]/}, () => ({ask: 'sure?'}));
    on('classic.PreToolUse', {command: 'd'}, () => ({block: 'a slip'}));
    on('classic.PermissionRequest', {tool_input: {command: 'b'}}, () => ({decision: {behavior: 'deny', message: 'not b'}}));
    on('classic.PostToolUse', {tool_input: {command: 'A'}}, ($, e) => ({updatedToolOutput: {...e.tool_response, stdout: 'changed'}}));
    on('classic.Stop', async ($, e) => ({preventContinuation: true, stopReason: (await $.fs.read(e.transcript_path)).includes('changed') + ' ' + e.last_assistant_message}));)",
      R"({"prompt": "hi", "approves": true, "replays": false, "model": [{"tool_calls": [{"name": "Bash", "input": {"command": "a"}}, {"name": "Bash", "input": {"command": "b"}},
          {"name": "Bash", "input": {"command": "c"}}, {"name": "Bash", "input": {"command": "d"}}]}, {"text": "bye"}],
        "expect": {"status": "blocked", "error": "true bye", "failures": 1, "told": ["UserPromptSubmit hi scenario"], "calls": [
          {"decision": "rewrite", "input": {"command": "A"}, "result": "changed"}, {"decision": "deny", "reason": "not b"}, {"decision": "ask", "reason": "sure?", "result": "ok"}, {"decision": "ask"}]}})"));
}

TEST_F(Remote, TheLoopsEventsHaveClaudeCodesShapes) {
  EXPECT_TRUE(Holds(
      R"(
    on('prompt.submit', ($, e, next) => next({...e, text: `${e.text} ${e.origin.kind}`, context: ['passed down']}));
    on('tool.check', {input: {command: 'no'}}, ($, e) => ({decision: 'deny', reason: `read-only: ${e.isReadOnly}`}));
    on('tool.call', async ($, e, next) => { const r = await next(e); return r.deny ? r : {...r, context: [`${r.result.stdout}/${r.text}/${r.ref}`]}; });
    on('session.append', {door: 'tool-result'}, ($, e, next) => next({...e, message: {...e.message, content: e.message.content.map((b) => ({...b, content: `<${b.content}>`}))}}));
    on('session.measure', {context: {tokens: 7}}, ($, e, next) => { $.ui.log(`measured ${e.changed}`); return next(e); });
    on('turn.step', {index: 1}, async function* ($, e, next) {
      for await (const chunk of next({...e, model: 'other-2'})) yield chunk.kind === 'text' ? {...chunk, text: chunk.text.toUpperCase()} : chunk;
    });
    on('turn.complete', async ($, e) => ({text: `${e.reason} ${e.usage.output_tokens} ${(await $.session.messages()).map((m) => m.toolUses.length)}`}));)",
      R"({"prompt": "hi", "model": [{"tool_calls": [{"name": "Bash", "input": {"command": "yes"}}, {"name": "Bash", "input": {"command": "no"}}]}, {"text": "bye", "usage": {"output_tokens": 7}}],
        "expect": {"result": "BYE", "models": ["script/main", "script/other-2"], "told": ["hi sdk", "passed down", "ok/ok/0", "<ok>"],
          "notices": ["measured context", "answer 7 0,2,0,0"], "calls": [{"decision": "allow"}, {"reason": "read-only: false"}]}})"));
}

TEST_F(Remote, AScriptCompactsSpawnsAndAnswersHostCalls) {
  EXPECT_TRUE(Holds(
      R"(
    on('session.start', async ($, e, next) => { await $.agent.register({name: 'judge', description: 'Judges'}); return next(e); });
    on('env.get', {name: 'FAKE'}, () => ({value: 'stubbed'}));
    on('fs.write', () => ({deny: 'read-only'}));
    on('agent.spawn', ($, e, next) => next({...e, prompt: `${e.prompt} as ${e.subagentType}`}));
    on('turn.start', ($, e, next) => e.agentId ? ($.store.set('told', e.text), next(e)) : next(e));
    on('session.compact', ($, e) => ({messages: [{role: 'user', text: `summary of ${e.trigger}`, toolUses: []}, ...e.messages.slice(-2)]}));
    on('classic.PostToolBatch', async ($, e, next) => {
      if (e.agent_id) return next(e);
      const failures = await Promise.all([$.fs.write('a', 'b'), $.fs.read('none'), $.tool.call({tool: 'None'}), $.no.such()].map((p) => p.catch((error) => error.code)));
      const {status} = await $.agent.call({subagentType: 'judge', prompt: 'look'});
      const {text} = await $.model.complete({model: 'haiku', prompt: [{text: 'well?'}]});
      $.ui.log([failures, await $.env.get('FAKE'), status, await $.store.get('told'), text, (await $.http.fetch('http://example.invalid')).text, await $.ui.ask('?', ['x', 'y'])].join(' '));
      await $.compaction.queue();
      return next(e);
    });)",
      R"({"host": {"http.fetch": {"text": "page"}, "ui.ask": "y"}, "model": [{"tool_calls": [{"name": "Read"}]}, {"text": "aside"}, {"text": "bye"}],
        "expect": {"told": ["summary of plugin", "ok"], "notices": ["refused,ENOENT,ENOENT,invalid_argument stubbed completed look as m:judge aside page y"]}})"));
}

TEST_F(Remote, AScenarioSaysWhatDoesNotHold) {
  const std::string calls = R"("model": [{"tool_calls": [{"name": "Bash"}]}, {"text": "bye"}])";
  for (const auto& [body, rest, problem] : std::vector<std::array<std::string, 3>>{
           {"", R"("expect": {"calls": [{"decision": "deny"}]})",
            R"(decision: expected "deny", found "allow")"},
           {"", R"("expect": {"calls": []})", "the number of calls"},
           {"", R"("expect": {"log_lacks": ["bye"]})", "the log holds"},
           {"", R"("expect": {"files": {"made": ""}})", "there is no file made"},
           {"", R"("expect": {})", "nothing would be tested"},
           {"", R"("expect": {"cals": []})", "/expect/cals: no such field"},
           {"on('tool.call', () => { throw 'oops'; })", R"("expect": {"result": "bye"})",
            "m failed on tool.call: oops"},
           {"on('tool.call', () => ({deny: `${process.hrtime.bigint()}`}))",
            R"("expect": {"result": "bye"})", "does not replay"}}) {
    EXPECT_THAT(
        Holds(body, std::string("{").append(calls).append(", ").append(rest).append("}")).message(),
        HasSubstr(problem));
  }
}

}  // namespace
}  // namespace modrail::test
