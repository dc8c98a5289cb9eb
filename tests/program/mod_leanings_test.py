"""What published mods count on in programs, requests, variables, steps and their own tools."""

import gzip
import os
import signal
from pathlib import Path

from loopback import Loopback, Response, anthropic_reply
from mod_calls_test import WithMod
from project import bash, call, until
from providers import refusal


class WithScript(WithMod):
    def hooks(self, text):
        whole = f"""export const register = (on) => {{
          const see = ($, value) => $.session.record('seen', [value]);
          {text}
        }};"""
        return ["--mod", self.write("own.ts", whole)]


class Programs(WithScript):
    def test_what_a_mod_detaches_outlives_the_session(self):
        os.mkfifo(self.folder / "gate")
        line = "(read -r word <gate; echo $word >late) >/dev/null 2>&1 & echo $! >id"
        self.play(flags=self.mod(f"await $.process.run(['sh', '-c', '{line}']);", "session.end"))
        self.addCleanup(self.end, int((self.folder / "id").read_text()))
        gate = os.open(self.folder / "gate", os.O_RDWR)
        self.addCleanup(os.close, gate)
        os.write(gate, b"alive\n")
        until(lambda: self.exists("late") and (self.folder / "late").read_text() == "alive\n")

    def end(self, process):
        if not self.exists("late") and Path(f"/proc/{process}").exists():
            os.kill(process, signal.SIGKILL)

    def test_a_program_is_found_on_the_path_that_it_is_given(self):
        self.write("tools/mine", "#!/bin/sh\necho found", 0o755)
        body = """const env = {PATH: `/nowhere:${await $.session.cwd()}/tools`};
          await see((await $.process.run(['mine'], {env})).stdout);
          for await (const {text} of $.process.spawn({argv: ['mine'], env})) await see(text);"""
        self.play(flags=self.mod(body))
        self.assertEqual(self.seen(), ["found\n"] * 2)

    def test_return_kills_a_silent_program_that_is_being_read(self):
        body = """const program = $.process.spawn({argv: ['sh', '-c', 'echo; exec sleep 600']});
          await program.next();
          const reading = program.next();
          await program.return();
          await see((await reading).done);"""
        self.play(flags=self.mod(body))
        self.assertEqual(self.seen(), [True])
        self.assert_replays()

    def test_calls_beyond_the_limit_wait_their_turn(self):
        body = """const all = Array.from({length: 1100}, () => $.shell.parse('true'));
          await see((await Promise.all(all)).length);"""
        self.play(flags=self.mod(body))
        self.assertEqual(self.seen(), [1100])

    def test_a_write_to_the_terminal(self):
        flags = self.mod("await $.fs.write('/dev/tty', 'on the ' + 'screen');")
        self.on_terminal("run", "go", *self.script(), *flags).expect("on the screen")


class Requests(WithScript):
    def test_a_url_is_escaped_and_a_body_is_decoded(self):
        packed = Response(gzip.compress("\ufeff{}".encode()), headers={"content-encoding": "gzip"})
        server = Loopback(lambda _: packed)
        self.addCleanup(server.close)
        body = f"""const init = {{method: 'PUT', headers: {{'Accept-Encoding': 'gzip'}}}};
          await see((await $.http.fetch('{server.url}/é?q=a b%21', init)).text);"""
        self.play(flags=self.mod(body))
        [asked] = server.requests
        self.assertEqual((asked.path, asked.headers["content-length"]), ("/%C3%A9?q=a%20b%21", "0"))
        self.assertEqual(self.seen(), ["{}"])

    def test_thinking_takes_nothing_from_a_mods_limit_on_the_reply(self):
        self.serve()
        body = """for (const model of ['haiku-4-5', 'sonnet-4-6', 'opus-5-5'])
          await $.model.complete({model: `claude-${model}`, prompt: '?', effort: 'xhigh',
            maxTokens: 2000});"""
        self.ask(*self.mod(body))
        asked = [each.body for each in self.server.requests if each.method == "POST"][1:]
        self.assertEqual(
            [(each["max_tokens"], each.get("output_config")) for each in asked],
            [(2000, None), (4048, {"effort": "high"}), (4048, {"effort": "xhigh"})],
        )
        self.assertNotIn("thinking", asked[0])


class Variables(WithScript):
    def test_only_what_may_be_a_secret_is_masked(self):
        plain = {
            "HUB_URL": "http://127.0.0.1:8765/hub",
            "NOTE": "Always answer in French, and be brief.",
            "NOTES": "/no/such/folder/notes.md",
            "AUTHOR": "some.one@example.invalid",
            "ITERM_SESSION_ID": "w0t0p0:3F2A9C1E-77AA-4B1B-9C11-0123456789AB",
        }
        secret = {
            "ALERT_WEBHOOK": "https://example.invalid/plain/words",
            "ALERT_URL": "https://example.invalid/a8Xk2Qp7Lm",
            "SEARCH_URL": "https://example.invalid/find?by=words",
            "DATABASE": "https://me:words@example.invalid/data",
            "MNEMONIC": "one two three four five six seven",
            "REMARK": "log in with a8Xk2Qp7Lm as ever",
            "BLOG_APP": "qW3e rT5y uI7o pA9s dF1g hJ2k",
            "COLD_WORDS": "ripple lunar orbit velvet canyon maple",
            "PHONE_URL": "https://example.invalid/qzXKPWMvhtrBNLDs/",
            "NTFY_URL": "https://example.invalid/my-house",
            "BOT_URL": "https://example.invalid/837465928374655/send",
        }
        self.environment |= plain | secret
        body = f"for (const name of {[*plain, *secret]}) await see(await $.env.get(name));"
        self.play(flags=self.mod(body))
        self.assertEqual(self.seen(), [*plain.values(), *["[masked]"] * len(secret)])
        self.assert_replays()


class Steps(WithScript):
    PASSING = "yield* next(asked)"
    READING = "for await (const chunk of next(asked)) yield chunk"

    def fall_back(self, relay, judge):
        self.serve(judge=judge)
        return self.hooks(f"""on('turn.step', async function* ($, e, next) {{
          for (const asked of [{{...e, model: 'anthropic/bad'}}, e]) {relay};
        }});""")

    def test_a_second_try_takes_the_place_of_one_that_failed(self):
        def judge(request):
            return request.method == "POST" and request.body["model"] == "bad" and refusal("no")

        for session, relay in (("passing", self.PASSING), ("reading", self.READING)):
            with self.subTest(session):
                result = self.ask(*self.fall_back(relay, judge), session=session)
                self.assertEqual(result["result"], "done")
                self.assert_replays(session)

    def test_the_last_failure_stands(self):
        def judge(request):
            return request.method == "POST" and refusal(f"not {request.body['model']}")

        self.ask(*self.fall_back(self.PASSING, judge), status=1)
        self.assertIn("not mock", self.ran.stdout)

    def test_a_turn_that_a_step_ends_makes_no_request(self):
        self.serve()
        flags = self.hooks("""on('turn.step', async function* ($, e, next) {
          await $.turn.abort({turnId: e.turnId});
          return yield* next(e);
        });""")
        self.ask(*flags, status=None)
        self.assertEqual(self.models(), [])
        self.assertEqual([each["status"] for each in self.records("run.ended")], ["cancelled"])
        self.assertEqual(self.records("handler.failed"), [])
        self.assert_replays()

    def test_a_subagents_stop_names_its_transcript(self):
        body = "await see((await $.fs.read(e.agent_transcript_path)).includes('the task'));"
        self.serve(call("Agent", description="d", prompt="the task"))
        self.ask(*self.mod(body, "classic.SubagentStop"))
        [spawned] = self.records("agent.spawned")
        self.assertEqual(self.seen() + self.seen(spawned["agent_id"]), [True])

    def test_a_script_compacts_from_its_measure_of_the_turn(self):
        flags = self.hooks("""
          on('turn.complete', async ($, e, next) => (await see($, 'complete'), next(e)));
          on('session.measure', async ($, e, next) => {
            await see($, 'tokensAfter' in await $.session.compact());
            return next(e);
          });""")
        self.play(bash("true"), {"text": "words " * 2000}, flags=flags)
        self.assertEqual(self.seen(), ["complete", True])
        self.assert_replays()

    def test_a_limit_that_moves_is_told_within_the_turn(self):
        def reply(_):
            response = anthropic_reply(bash("true"), name=1)
            used = {"anthropic-ratelimit-unified-5h-utilization": "0.9"}
            return Response(response.body, headers={**response.headers, **used})

        self.serve(reply)
        body = "await see(e.rateLimits.length);"
        self.ask(*self.mod(body, "session.measure"), *self.mod("await see('end');", name="end"))
        self.assertEqual(self.seen()[:2], [1, "end"])

    def test_what_a_compaction_keeps_has_its_handle(self):
        flags = self.hooks("""
          on('session.compact', async ($, e, next) => {
            const done = await next(e);
            const before = new Map(e.messages.map((each) => [each.handle, each.text]));
            await see($, done.messages.map((each) => before.get(each.handle) ?? null));
            return {messages: [...done.messages, {role: 'user', text: 'ledger', toolUses: []}]};
          });""")
        self.serve({"text": "words " * 5000}, {"text": "last"})
        for prompt in ("go", "on", "/compact"):
            self.ask(*flags, prompt=prompt)
        [kept] = self.seen()
        self.assertEqual((kept[0], kept[-1]), (None, "last"))


class Approvals(WithScript):
    REMOTE = """on('classic.PermissionRequest', async ($, e, next) => {
      const beneath = await next(e);
      await see($, beneath);
      return e.tool_input.command === 'touch remote' ? {decision: {behavior: 'allow'}} : beneath;
    });"""

    def test_the_person_is_asked_after_the_hook_and_other_hooks_once(self):
        counting = {"hooks": [{"type": "command", "command": "echo >>count"}]}
        self.write(
            self.home / ".claude/settings.json", {"hooks": {"PermissionRequest": [counting]}}
        )
        script = self.script(bash("touch remote"), bash("touch local"))
        flags = self.hooks(self.REMOTE * 2)
        terminal = self.on_terminal("run", "go", "--session", "s", *script, *flags)
        terminal.expect("touch local")
        terminal.expect("Allow?")
        terminal.type("y\n")
        self.assertEqual(terminal.finish(), 0)
        self.assertEqual(
            [each["by"] for each in self.records("approval.answered")], ["own", "user"]
        )
        self.assertTrue(self.exists("remote") and self.exists("local"))
        self.assertEqual(self.seen()[2:], [{}, {}])
        self.assertEqual((self.folder / "count").read_text(), "\n\n")
        self.assert_replays()

    def test_what_it_leaves_open_is_refused_where_nobody_can_be_asked(self):
        flags = [*self.hooks(self.REMOTE), "--on-ask", "deny"]
        self.play(bash("touch remote"), bash("touch local"), flags=flags)
        self.assertEqual((self.exists("remote"), self.exists("local")), (True, False))
        self.assert_replays()


class OwnTools(WithScript):
    def test_a_pattern_that_cannot_be_checked_is_left_to_the_tool(self):
        flags = self.hooks(r"""
          const text = (pattern) => ({type: 'string', pattern: pattern.source});
          const properties = {name: text(/^\p{L}+$/u), tag: text(/(?<!x)y/),
            body: text(/^[a-z]*$/)};
          on('session.start', async ($, e, next) => {
            await $.tool.register({name: 't', description: 'T', inputSchema: {properties}});
            return next(e);
          });
          on('tool.call', {tool: 'mcp__own__t'}, async ($, e) =>
            (await see($, e.name ?? e.body.length), {result: 'served'}));""")
        inputs = [{"name": "é", "tag": "y"}, {"body": "a" * 200_000}, {"body": "1"}]
        self.play(*[call("mcp__own__t", **each) for each in inputs], flags=flags)
        self.assertEqual(self.seen(), ["é", 200_000])
