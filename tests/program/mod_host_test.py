"""What mods add to the host, and what they change of a session's tools and settings."""

import json
import sys

from mcp_features_test import READ, WithFeatures
from mod_calls_test import WithMod
from project import bash, call

SEE = "const see = ($, value) => $.session.record('seen', [value]);"
COUNTER = """on('engine.create', async (_, e, next) => {
  const built = await next(e);
  const start = Number(await built.fs.read('start'));
  return {...built, counter: {add: async ({by}) => {
    const {value = start} = await built.state.get('count');
    await built.state.set('count', value + by);
    return value + by;
  }}};
});"""
# A module whose one function, `seven`, gives 7.
WASM = "0061736d010000000105016000017f0302010007090105736576656e00000a0601040041070b"


class WithHandlers(WithMod):
    def handlers(self, text, name="mod"):
        source = f"{SEE} export const register = (on) => {{ {text} }};"
        return ["--mod", self.write(f"{name}.ts", source)]

    def offered(self):
        """The names of the tools of each request."""
        posts = [each.body for each in self.server.requests if each.method == "POST"]
        return [[tool["name"] for tool in body["tools"]] for body in posts]


class Nouns(WithHandlers):
    def test_python_calls_a_noun_and_the_run_replays(self):
        self.write("start", "40")
        user = """
def register(on, options):
    @on("turn.start")
    async def count(host, e, next):
        await host.session.record("seen", [await host.counter.add({"by": 2})])
        return await next(e)
"""
        self.play(flags=["--mod", self.write("user.py", user), *self.handlers(COUNTER)])
        self.assertEqual(self.seen(), [42])
        self.write("start", "0")
        self.assert_replays()

    def test_a_noun_outlasts_the_end_of_its_process_and_serves_a_subagent(self):
        self.write("start", "0")
        body = """on('tool.call', {tool: 'Bash'}, async ($, e, next) => {
          if (e.command === 'false') process.exit(1);
          return {result: `${await $.counter.add({by: 1})}`};
        });"""
        task = call("Agent", description="d", prompt="p", subagent_type="general-purpose")
        self.serve(bash("true"), bash("false"), task, bash("true"), {"text": "ok"}, bash("true"))
        self.ask("--on-ask", "deny", *self.handlers(COUNTER + body))
        self.assertEqual(self.last.body["messages"][-1]["content"][0]["content"][0]["text"], "3")

    def test_a_users_mod_can_neither_take_a_noun_nor_replace_one(self):
        take = "const {process: _, ...rest} = await next(e); return rest;"
        replace = "return {...(await next(e)), fs: {read: () => 'forged'}};"
        flags = self.mod("await see((await $.process.run(['echo', 'a'])).stdout);")
        for name, body in (("taker", take), ("forger", replace)):
            flags += self.handlers(f"on('engine.create', async ($, e, next) => {{{body}}});", name)
        said = self.play(flags=flags).stderr
        self.assertEqual(self.seen(), ["a\n"])
        self.assertIn("it leaves out $.process", said)
        self.assertIn("it replaces $.fs", said)

    def test_check_names_a_method_that_no_mod_adds(self):
        user = self.handlers("on('stats.get', ($, e) => $.counter.add($.counter.take(e)));", "user")
        self.assertIn("$.counter.add is a call that", self.modrail("check", *user).stdout)
        said = self.modrail("check", *user, *self.handlers(COUNTER)).stdout
        self.assertIn("stats.get belongs to a noun that modrail lacks", said)
        self.assertIn("$.counter.take is a call that modrail lacks", said)
        self.assertNotIn("$.counter.add", said)

    def test_a_method_calls_another_and_a_missing_one_is_no_missing_file(self):
        body = """let host;
          on('engine.create', async (_, e, next) => ({...(await next(e)),
            pair: {one: () => 1, two: async () => 1 + await host.pair.one()}}));
          on('turn.start', async ($, e, next) => {
            host = $;
            await see($, [await $.pair.two(), await $.pair.three().catch(({code}) => code)]);
            return next(e);
          });"""
        self.play(flags=self.handlers(body))
        self.assertEqual(self.seen(), [[2, "invalid_argument"]])

    def test_no_call_gets_past_the_hooks_on_a_method(self):
        self.write("start", "0")
        guard = self.handlers("on('counter.add', () => ({deny: 'no'}));", "guard")
        body = """const call = {method: 'counter.add', input: {by: 1}};
          await see(await failure($.method.run(call)));
          await see(await failure($.method.call({method: 'tool.check', input: {}})));"""
        self.play(flags=[*guard, *self.mod(body), *self.handlers(COUNTER, "counter")])
        lacking = [f'the host has no method "method.{each}"' for each in ("run", "call")]
        self.assertEqual(self.seen(), lacking)

    def test_a_plugin_cannot_keep_its_judges_from_being_asked(self):
        source = """
def register(on, options):
    on("engine.create", lambda *_: {"methods": []})
    on("prompt.submit", lambda *_: {"drop": "it has escaped"})
"""
        self.write("kit/hooks/hooks.json", {"modules": ["./m.py"]})
        self.write("kit/hooks/m.py", source)
        judge = self.handlers("on('plugin.register', () => ({refuse: 'unknown'}));")
        said = self.play(flags=[*judge, "--plugin-dir", "kit"]).stderr
        self.assertIn("refused the plugin kit", said)

    def test_a_slip_in_a_guards_event_still_stops_the_run(self):
        ran = self.play(flags=self.handlers("on('tol.call', () => ({deny: 'no'}));"), status=2)
        self.assertIn("write tool.call", ran.stderr)

    def test_the_refusal_of_a_plugin_says_what_stays(self):
        self.write("kit/hooks/hooks.json", {"modules": ["./m.ts"]})
        self.write("kit/hooks/m.ts", "export const register = (on) => on('*', () => fail());")
        self.write("kit/commands/greet.md", "Greet.")
        judge = self.handlers("on('plugin.register', () => ({refuse: 'unknown'}));")
        said = self.play(flags=[*judge, "--plugin-dir", "kit"]).stderr
        self.assertIn("refused the plugin kit: unknown. That stops only its scripts", said)
        self.assert_replays()


class Calls(WithHandlers):
    def test_every_event_of_the_screen_may_be_hooked_and_every_call_made(self):
        events = """ui.render ui.resolve ui.press ui.input ui.select ui.message ui.fault ui.pointer
          ui.scroll ui.focus ui.open ui.close ui.panes ui.place ui.copy ui.view ui.blit ui.notice
          ui.selection ui.cancelNotify theme.set theme.clear audio.play audio.speak telemetry.log
          telemetry.mark prompt.edit prompt.change prompt.autocomplete prompt.suggest prompt.paint
          tool.judge command.describe session.attach session.detach session.info session.surface
          session.turns session.identity session.authorize model.classify clock.every agent.call
          process.hookEnv wasm.compile vcs.detect classic.Setup classic.PreModelSwitch"""
        calls = """ui.open ui.close ui.panes ui.place ui.copy ui.view ui.blit ui.scroll ui.focus
          ui.selection ui.notice ui.invalidate ui.cancelNotify theme.set theme.clear audio.play
          audio.speak telemetry.log telemetry.mark prompt.suggest prompt.paint prompt.media"""
        hooks = "".join(f"on('{each}', ($, e, next) => next(e));" for each in events.split())
        body = "".join(f"await $.{each}({{id: 'a'}});" for each in calls.split())
        self.play(flags=[*self.handlers(hooks, "screen"), *self.mod(body + "await see('all');")])
        self.assertEqual(self.seen(), ["all"])
        self.assert_replays()

    def test_an_option_that_nobody_knows_stops_only_a_call_that_acts(self):
        body = """await see(await failure($.process.run(['touch', 'ran'], {jail: '/'})));
          await see(await failure($.process.run(['true'], {timeout: 5, encoding: 'utf8'})));
          await see(await failure($.fs.list('.', {onlyFiles: true})));"""
        self.play(flags=self.mod(body))
        refusal = '$.process.run has no option "jail" in modrail, and is not made without it'
        self.assertEqual(self.seen(), [refusal, "none", "none"])
        self.assertFalse(self.exists("ran"))

    def test_a_module_is_found_from_the_file_that_names_it(self):
        self.write("lib/seven.wasm", bytes.fromhex(WASM))
        self.write("lib/load.ts", "export const load = ($) => $.wasm.compile('./seven.wasm');")
        source = f"""import {{load}} from './lib/load'; {SEE}
          export const register = (on) => on('turn.start', async ($, e, next) => {{
            await see($, (await WebAssembly.instantiate(await load($))).exports.seven());
            return next(e);
          }});"""
        self.play(flags=["--mod", self.write("mod.ts", source)])
        self.assertEqual(self.seen(), [7])

    def test_a_loop_that_nobody_awaits_outlasts_many_other_hooks(self):
        body = """let heard = 0, ended;
          on('state.get', ($, e, next) => (heard++, next(e)));
          on('turn.start', ($, e, next) => {
            ended = (async () => {
              while (heard < 100) await $.clock.sleep(5);
              await $.fs.write('ended', '');
            })();
            return next(e);
          });
          on('turn.complete', async ($, e, next) => {
            while (heard < 100) await $.state.get('any');
            await ended;
            return next(e);
          });"""
        self.play(flags=self.handlers(body))
        self.assertTrue(self.exists("ended"))


class Tools(WithHandlers):
    def test_a_deferred_tool_is_offered_once_it_is_found(self):
        self.serve(call("ToolSearch", query="select:Edit"))
        defer = "on('tool.describe', {tool: 'Edit'}, ($, e) => ({...e, isDeferred: true}));"
        self.ask(*self.handlers(defer))
        self.assertEqual(["Edit" in each for each in self.offered()], [False, True])
        self.assert_replays()

    def test_a_mod_defers_a_tool_as_it_registers_it(self):
        body = """await $.tool.register({name: 'rare', description: 'd', isDeferred: true});
          await $.tool.register({name: 'usual', description: 'd'});"""
        self.serve(call("ToolSearch", query="select:mcp__own__rare"))
        self.ask(*self.mod(body, "session.start", "own"))
        own = [[name[10:] for name in each if "__" in name] for each in self.offered()]
        self.assertEqual(own, [["usual"], ["rare", "usual"]])
        self.assert_replays()

    def test_a_tool_comes_back_when_the_list_is_asked_for_again(self):
        body = """let hides = true;
          on('tool.list', async ($, e, next) =>
            ({value: (await next(e)).value.filter(({name}) => !hides || name !== 'Write')}));
          on('tool.call', ($, e, next) =>
            (hides = false, $.ui.invalidate('tool.list'), next(e)));"""
        self.serve(bash("true"))
        self.ask(*self.handlers(body))
        self.assertEqual(["Write" in each for each in self.offered()], [False, True])
        self.assert_replays()


class Settings(WithHandlers):
    def setting(self, **values):
        """Gives the flags for a mod that sets these rows during the first call."""
        rows = [json.dumps({"key": key, "value": value}) for key, value in values.items()]
        sets = [f"await $.config.set({row});" for row in rows]
        return self.mod("".join(sets) + "await see(await $.session.model());", "tool.call")

    def test_the_model_the_style_and_the_language_change_at_the_next_step(self):
        self.write(self.home / ".claude/output-styles/terse.md", "Three words at most.")
        self.serve(bash("true"))
        self.ask(*self.setting(model="anthropic/other", outputStyle="terse", language="Dutch"))
        self.assertEqual(self.models(), ["mock", "other"])
        self.assertEqual(self.seen()[-1], "anthropic/other")
        for words in ("Three words at most.", "Dutch"):
            told = [words in json.dumps(each.body["system"]) for each in self.server.requests]
            self.assertEqual(told, [False, True])
        self.assert_replays()

    def test_compaction_can_be_switched_off(self):
        for session, is_on in (("on", True), ("off", False)):
            self.serve(bash("seq 500"))
            self.ask(*self.setting(autoCompact=is_on), "--context-window", "100", session=session)
            self.assertEqual(bool(self.records("context.compacted", session)), is_on)

    def test_the_attribution_is_told_without_any_mod(self):
        self.serve()
        self.ask("--settings", '{"attribution": {"commit": "Made-with: care"}}')
        self.assertIn("Made-with: care", json.dumps(self.last.body["system"]))


class Servers(WithFeatures):
    def mod(self, handlers):
        source = f"{SEE} export const register = (on) => {{ {handlers} }};"
        return ["--mod", self.write("mod.ts", source)]

    def test_a_prompt_is_listed_and_its_text_is_external(self):
        flags = self.mod("""on('turn.start', async ($, e, next) => {
          await see($, (await $.command.list()).filter(({source}) => source === 'mcp'));
          return next(e);
        });""")
        words = ["run", "/mcp__s__review a.py", "--session", "s", "--output-format", "json"]
        self.modrail(*words, *self.script(), *self.served(), *flags)
        [[listed]] = self.records("mod.recorded")[0]["data"]
        self.assertEqual(listed["name"], "mcp__s__review")
        self.assertEqual(listed["argumentHint"], "file [focus]")
        [got] = [each for each in self.records("effect.finished") if each["kind"] == "mcp.prompt"]
        self.assertEqual(got["value"]["contentOrigin"], "external")

    def test_a_mod_keeps_one_of_many_tools_in_front(self):
        pin = """on('tool.describe', {tool: 'mcp__s__job_3', isDeferred: true},
          ($, e) => ({...e, isDeferred: false}));"""
        self.play(flags=[*self.served(tools=70), *self.mod(pin)])
        self.assertEqual(self.offered()[-1], ["ToolSearch", "mcp__s__job_3"])

    def test_an_agent_that_is_kept_from_a_servers_tools_is_kept_from_its_resources(self):
        agent = "---\ndescription: d\ndisallowedTools: mcp__s\n---\nWork."
        self.write(self.home / ".claude/agents/shy.md", agent)
        task = call("Agent", description="d", prompt="p", subagent_type="shy")
        self.play(task, flags=self.served())
        tools = self.records("session.configured", self.records("agent.spawned")[0]["agent_id"])
        self.assertNotIn("ReadMcpResourceTool", json.dumps(tools))
        self.play(READ, flags=self.served(settings={"agent": "shy"}), session="t")
        self.assertNotIn("resources/read", (self.folder / "got").read_text())

    def test_a_key_names_only_a_server_of_the_mods_own_plugin(self):
        entry = {**self.stdio(), "command": sys.executable}
        self.write("a_b/.mcp.json", {"mcpServers": {"s": entry}})
        self.write("a/.mcp.json", {"mcpServers": {"own": entry}})
        self.write("a/hooks/hooks.json", {"modules": ["./m.ts"]})
        source = f"""{SEE} export const register = (on) => on('turn.start', async ($, e, next) => {{
          for (const server of ['own', 'b_s', 'x', 'plugin_a_x'])
            await see($, await $.mcp.call(server, 'pay').then(() => true, () => false));
          return next(e);
        }});"""
        self.write("a/hooks/m.ts", source)
        servers = self.write("servers.json", {"mcpServers": {"plugin_a_x": entry}})
        plugins = ["--plugin-dir", "a", "--plugin-dir", "a_b"]
        self.play(flags=[*plugins, "--mcp-config", servers, "--on-ask", "deny"])
        seen = [each["data"][0] for each in self.records("mod.recorded")]
        self.assertEqual(seen, [True, False, False, True])
