"""What mods ask of the chain, of models and of programs."""

import json
import os
import threading
from socketserver import ThreadingUnixStreamServer

from loopback import Handler, Response
from project import bash, call, until
from providers import WithProvider
from window import InWindow


class WithMod(WithProvider):
    def mod(self, body, event="turn.complete", name="mod"):
        """Gives the flags for a mod that runs `body`, in which `see` notes a value."""
        text = f"""export const register = (on) => on('{event}', async ($, e, next) => {{
          const see = (value) => $.session.record('seen', [value]);
          const failure = (work) => work.then(() => 'none', (error) => error.message);
          {body}
          return next(e);
        }});"""
        return ["--mod", self.write(f"{name}.ts", text)]

    def seen(self, session="s"):
        records = self.records("mod.recorded", session)
        return [each["data"][0] for each in records if each["mod"] != "engine"]

    def models(self):
        return [each.body["model"] for each in self.server.requests if each.method == "POST"]


class Chain(WithMod):
    def test_a_trace_has_failures_and_replays_with_its_times(self):
        outer = "const r = await next(e); await see(next.trace); return r;"
        flags = self.mod(outer, "turn.start", "outer")
        flags += self.mod("throw new Error('early');", "turn.start", "early")
        flags += self.mod("await next(e); throw new Error('late');", "turn.start", "late")
        self.play(flags=flags)
        [trace] = self.seen()
        links = [(each["plugin"], each["outcome"], each["received"]["text"]) for each in trace]
        expected = [("early", "skipped"), ("late", "kept"), ("engine", "returned")]
        self.assertEqual(links, [(*each, "go") for each in expected])
        self.assertGreater(trace[0]["ms"], 0)
        self.assert_replays()

    def test_a_trace_in_python_is_that_of_the_last_attempt(self):
        text = """
def register(on, options):
    @on("tool.call")
    async def retry(host, e, next):
        await next(e)
        answer = await next({**e, "command": "echo b"})
        await host.session.record("seen", [[each["returned"]["text"] for each in next.trace]])
        return answer
"""
        self.play(bash("echo a"), flags=["--mod", self.write("retry.py", text)])
        self.assertEqual(self.seen(), [["b\n"]])

    def test_a_users_mod_cannot_jump(self):
        self.play(flags=self.mod("await see(await failure(next.to(e, 'core')));"))
        self.assertIn("only a mod that managed settings bring", self.seen()[0])

    def test_tiers_count_only_in_managed_settings(self):
        self.write(self.home / ".claude/settings.json", {"prependPlugins": ["kit@shop"]})
        checked = self.modrail("check", status=None)
        self.assertIn("counts only in managed settings", checked.stdout + checked.stderr)

    def test_a_bad_call_is_named_in_plain_words(self):
        calls = ["no.such('a')", "fs.read()", "fs.read('a', 'b')", "state.get({})", "tool.check(1)"]
        calls += ["clock.sleep('a')", "model.complete('a')", "model.complete({model: 1})"]
        calls += ["process.run('ls')", "env.set('a=b', 'c')", "model.classify('a', ['b'])"]
        self.play(flags=self.mod("".join(f"await see(await failure($.{c}));" for c in calls)))
        self.assertEqual(self.seen()[0], 'the host has no method "no.such"')
        for message in self.seen():
            self.assertNotRegex(message, "json.exception|^none$")

    def test_the_newer_globals_are_there(self):
        body = """await see([
          [2, 1].toSorted().with(-1, 5).toReversed().toSpliced(0, 0, 9),
          Object.groupBy([1, 2, 3], (n) => n % 2), [...new Set([1]).union(new Set([2]))],
          [1, 2, 3].values().map((n) => n * 2).drop(1).take(1).toArray(),
          Uint8Array.fromBase64('/w==').toHex(), crypto.randomUUID().length]);"""
        self.play(flags=self.mod(body))
        self.assertEqual(self.seen(), [[[9, 5, 1], {"0": [2], "1": [1, 3]}, [1, 2], [4], "ff", 36]])


class Models(WithMod):
    ASKING = "for (const model of NAMES) await $.model.complete({model, prompt: 'well?'});"

    def asking(self, *names):
        return self.mod(self.ASKING.replace("NAMES", json.dumps(names)))

    def test_an_alias_is_its_familys_model_unless_a_role_or_a_variable_says_otherwise(self):
        self.serve()
        self.model = "sonnet[1m]"
        self.environment["ANTHROPIC_DEFAULT_OPUS_MODEL"] = "chosen"
        roles = {"best": {"model": "haiku"}}
        self.write(self.home / ".config/modrail/settings.json", {"roles": roles})
        self.ask(*self.asking("haiku", "Opus", "best", "inherit", "claude-x[1m]"))
        sonnet, haiku, *others = self.models()
        self.assertRegex(f"{sonnet} {haiku}", r"^claude-sonnet-[\d-]+ claude-haiku-[\d-]+$")
        self.assertEqual(others, ["chosen", haiku, sonnet, "claude-x"])
        del self.environment["ANTHROPIC_DEFAULT_OPUS_MODEL"]
        self.assert_replays()

    def test_each_familys_model_has_a_price(self):
        self.serve()
        for self.model in ("haiku", "sonnet", "opus", "fable", "default"):
            self.assertGreater(self.ask(session=self.model)["total_cost_usd"], 0)

    def test_an_alias_never_leaves_another_model(self):
        for provider in ("openai", "anthropic"):
            self.serve(call("Agent", prompt="help", model="haiku"), provider=provider)
            self.ask(*self.asking("haiku", "opus"), session=provider)
            self.assertEqual(self.models(), ["mock"] * 7)

    def test_a_command_and_a_fallback_take_an_alias(self):
        busy = Response({"error": {"type": "not_found_error", "message": "no"}}, 404)
        self.serve(busy)
        self.model = "anthropic/claude-x"
        self.write(self.home / ".claude/commands/quick.md", "---\nmodel: haiku\n---\nBe quick.")
        self.ask(prompt="/quick", session="command", status=None)
        self.assertRegex(self.models()[0], "haiku")
        self.serve(busy)
        self.model = "anthropic/claude-x"
        self.ask("--fallback-model", "opus")
        self.assertRegex(self.models()[1], "claude-opus")

    def test_a_fork_sees_the_settled_conversation_and_does_not_join_it(self):
        self.serve(bash("true"), {"text": "aside"})
        self.ask(*self.mod("await see((await $.model.fork({prompt: 'why?'})).text);", "tool.call"))
        first, fork, last = (each.body for each in self.server.requests)
        self.assertEqual(self.seen(), ["aside"])
        self.assertEqual((fork["system"], fork["tools"]), (first["system"], first["tools"]))
        [message] = fork["messages"]
        self.assertEqual([each["text"] for each in message["content"]][-2:], ["go", "why?"])
        self.assertNotIn("why?", json.dumps(last))
        self.assert_replays()

    def test_classify_gives_a_label_or_nothing(self):
        self.serve(*({"text": each} for each in ("done", "Bug.", "not a bug", "neither")))
        asking = "await see((await $.model.classify('text', ['bug', 'not a bug'])) ?? 0);"
        self.ask(*self.mod(asking * 3))
        self.assertEqual(self.seen(), ["bug", "not a bug", 0])

    def test_a_timeout_and_a_failure_are_answers(self):
        over = threading.Event()
        self.addCleanup(over.set)
        limited = Response({"error": {"type": "rate_limit_error", "message": "slow down"}}, 429)
        answers = {"limited": lambda: limited, "slow": lambda: over.wait() and None}
        self.serve(
            judge=lambda r: next((f() for k, f in answers.items() if f'"{k}"' in r.text), None)
        )
        self.server.handle_error = lambda *_: None
        body = """await see(await $.model.complete({prompt: 'limited'}));
          await see(await $.model.complete({prompt: 'slow', timeoutMs: 50}));
          await see(await $.model.complete({prompt: 'slow'}, {signal: AbortSignal.abort()}));"""
        self.ask(*self.mod(body))
        failed, *cut = self.seen()
        self.assertEqual((failed["status"], failed["error"]), (429, "rate_limit"))
        self.assertEqual([each["reason"] for each in cut], ["aborted"] * 2)
        self.assert_replays()


class UnixHandler(Handler):
    disable_nagle_algorithm = False


def is_alive(process_id):
    return os.path.exists(f"/proc/{int(process_id)}/cwd")


class Programs(WithMod):
    def test_output_comes_as_it_is_written_and_in_whole_characters(self):
        line = r"printf 'a\\303'; until [ -e go ]; do sleep 0.01; done; printf '\\251'"
        body = f"""for await (const piece of $.process.spawn({{argv: ['sh', '-c', `{line}`]}})) {{
          await see(piece.text);
          await $.fs.write('go', '');
        }}"""
        self.play(flags=self.mod(body))
        self.assertEqual(self.seen(), ["a", "é"])
        self.assert_replays()

    def test_leaving_the_loop_kills_the_program(self):
        body = """const argv = ['sh', '-c', 'echo $$; exec sleep 600'];
        for await (const {text} of $.process.spawn({argv})) {
          await see(text);
          break;
        }"""
        self.play(flags=self.mod(body))
        until(lambda: not is_alive(self.seen()[0]))

    def test_a_program_outlasts_its_hook_and_ends_with_the_session(self):
        text = """export function register(on) {
          on('session.start', ($, e, next) => {
            const line = 'until [ -e go ]; do sleep 0.01; done; echo $$; exec sleep 600';
            void (async () => {
              for await (const {text} of $.process.spawn({argv: ['sh', '-c', line]})) {
                await $.session.record('seen', [text]);
                await $.fs.write('heard', '');
              }
            })();
            return next(e);
          });
          on('clock.now', ($, e, next) => next(e));
          on('turn.start', async ($, e, next) => {
            for (let i = 0; i < 70; i++) await $.clock.now();
            return next(e);
          });
        }"""
        waiting = bash("touch go; until [ -e heard ]; do sleep 0.01; done")
        flags = ["--mod", self.write("mod.ts", text), "--permission-mode", "bypassPermissions"]
        self.play(waiting, flags=flags)
        until(lambda: not is_alive(self.seen()[0]))
        self.assert_replays()

    def test_python_spawns_too(self):
        text = """
def register(on, options):
    @on("turn.start")
    async def start(host, e, next):
        program = host.process.spawn(["cat"], input="given")
        await host.session.record("seen", [[[each async for each in program], program.result]])
        return await next(e)
"""
        self.play(flags=["--mod", self.write("mod.py", text)])
        pieces = [{"stream": "stdout", "text": "given"}]
        self.assertEqual(self.seen(), [[pieces, {"code": 0, "signal": None}]])

    def test_a_variable_holds_after_a_resume_and_a_token_stays_out_of_the_log(self):
        token = "ghp_" + "a1B2c3D4" * 4
        self.environment["GIVEN"] = "given"
        body = f"""if (e.text === 'go') {{
          await $.env.set('ADDED', 'added');
          await $.env.set('GIVEN', undefined);
          await $.env.set('MY_TOKEN', '{token}');
        }}
        const {{stdout}} = await $.process.run(['sh', '-c', 'echo $ADDED $GIVEN']);
        await see([await $.env.get('ADDED'), stdout]);"""
        flags = [*self.mod(body, "turn.start"), "--permission-mode", "bypassPermissions"]
        showing = bash('echo "$ADDED ${GIVEN-gone} ${#MY_TOKEN}"')
        self.play(showing, {"text": "done"}, showing, flags=flags)
        self.modrail("run", "again", "--session", "s", *flags)
        self.assertEqual(self.results(), ["added gone 36\n", "added gone 0\n"])
        self.assertEqual(self.seen(), [["added", "added\n"]] * 2)
        self.assertNotIn(token.encode(), self.stored_bytes())
        self.assert_replays()

    def test_a_request_goes_to_a_unix_socket(self):
        server = ThreadingUnixStreamServer(str(self.scratch / "socket"), UnixHandler)
        server.requests, server.answer, server.daemon_threads = [], lambda r: Response(r.path), True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        asking = "$.http.fetch('http://localhost/there', {socketPath: '../socket'})"
        self.play(flags=self.mod(f"await see((await {asking}).text);"))
        self.assertEqual(self.seen(), ["/there"])


class OnATerminal(WithMod, InWindow):
    def test_a_status_shows_beneath_the_spinner(self):
        waiting = bash("until [ -e go ]; do sleep 0.01; done")
        window = self.converse(
            waiting, flags=self.mod("$.ui.status('counting');", "turn.start", "busy")
        )
        window.type("go\r")
        window.expect("busy: counting")
        self.write("go", "")
        window.expect("done")
        window.expect_last(">")
        self.leave(window)
