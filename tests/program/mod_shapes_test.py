"""What scripts get from the host's calls, and see of them, as Claude Code's mods expect it."""

from loopback import Loopback, Response
from mod_calls_test import WithMod
from project import bash


class Calls(WithMod):
    def test_a_failure_of_a_file_or_a_program_ends_in_its_errno(self):
        self.write("file", "")
        body = """for (const work of [$.fs.read('none'), $.fs.list('none'), $.fs.read('file/in'),
            $.fs.read('.'), $.process.run(['no-such-program'])].map((p) => p.catch((x) => x))) {
          const {message, code} = await work;
          await see([message.split(': ').at(-1), code]);
        }"""
        self.play(flags=self.mod(body))
        names = ["ENOENT", "ENOENT", "ENOTDIR", "EISDIR", "ENOENT"]
        self.assertEqual(self.seen(), [[name, name] for name in names])

    def test_a_signal_leaves_the_other_options(self):
        body = """const {signal} = new AbortController();
          await see((await $.process.run(['cat'], {stdin: 'given', signal})).stdout);
          await $.clock.sleep(1, {signal});"""
        self.play(flags=self.mod(body))
        self.assertEqual(self.seen(), ["given"])

    def test_an_unknown_option_is_ignored_with_one_warning_unless_it_may_limit(self):
        self.write("file", "text")
        body = """for (const _ of [1, 2])
            await see(await $.fs.read('file', {fileEncoding: 'utf8'}));
          await see(await failure($.process.run(['touch', 'ran'], {sandbox: true})));
          await see(await failure($.fs.write('file', 'more', {append: true})));"""
        ran = self.play(flags=self.mod(body))
        self.assertEqual(self.seen()[:2], ["text", "text"])
        self.assertEqual(ran.stderr.count('$.fs.read has no option "fileEncoding"'), 1)
        self.assertEqual(["has no option" in each for each in self.seen()[2:]], [True, True])
        self.assertFalse(self.exists("ran"))
        self.assert_replays()

    def test_a_stored_null_is_not_a_missing_value(self):
        body = """await $.store.set('null', null);
          await $.store.set('gone', 1);
          await $.store.delete('gone');
          await $.state.set('null', null);
          for (const key of ['null', 'gone', 'never']) await see(`${await $.store.get(key)}`);
          for (const key of ['null', 'never']) await see(`${(await $.state.get(key)).value}`);"""
        self.play(flags=self.mod(body))
        self.assertEqual(self.seen(), ["null", "undefined", "undefined", "null", "undefined"])
        self.assert_replays()

    def test_the_variables_that_claude_code_sets_for_itself(self):
        body = """await see(await $.env.get('CLAUDE_CODE_ENTRYPOINT'));
          await see(await $.process.hookEnv());"""
        self.play(flags=self.mod(body))
        ours = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "s"}
        self.assertEqual(self.seen(), ["sdk-cli", {**ours, "CLAUDE_PROJECT_DIR": str(self.folder)}])
        self.assert_replays()

    def test_a_hook_on_a_call_edits_its_init(self):
        editing = "return next({...e, init: {...e.init, stdin: `${e.init.stdin} and more`}});"
        flags = self.mod(editing, "process.run", "editor")
        flags += self.mod("await see((await $.process.run(['cat'], {stdin: 'given'})).stdout);")
        self.play(flags=flags)
        self.assertEqual(self.seen(), ["given and more"])

    def test_a_replay_names_the_clock_or_the_chance_that_it_cannot_follow(self):
        chance = "Math.random(), ...crypto.getRandomValues(new Uint8Array(1))"
        self.play(flags=self.mod(f"await see([Date.now(), {chance}]);"))
        said = self.modrail("replay", "s", status=1).stdout
        self.assertIn("mod.ts uses Date.now(), getRandomValues", said)

    def test_quick_calls_come_back_in_their_order_in_a_replay_too(self):
        body = """const calls = [$.fs.exists('a'), $.state.get('a'),
            $.command.list(), $.session.id()];
          await Promise.all(calls.map((call, index) => call.then(() => see(index))));"""
        self.play(flags=self.mod(body))
        self.assertEqual(self.seen(), [0, 1, 2, 3])
        self.assert_replays()

    def test_a_replay_names_the_transcript_that_the_run_had(self):
        self.play(flags=self.mod("await see(e.transcript_path);", "classic.SessionStart"))
        self.assert_replays()

    def test_a_secret_that_a_program_writes_in_two_parts_stays_out_of_the_log(self):
        start, rest = "ghp_a1B2c3D4e5F6g7H8", "i9J0k1L2m3N4o5P6"
        self.write(self.home / ".claude/settings.json", {"env": {"MY_TOKEN": start + rest}})
        writing = "printf 'is %.20s' $MY_TOKEN; until [ -e go ]; do sleep 0.01; done; "
        self.write("write.sh", writing + "echo $MY_TOKEN | cut -c21-")
        body = """for await (const {text} of $.process.spawn({argv: ['sh', 'write.sh']})) {
          await see(text);
          await $.fs.write('go', '');
        }"""
        self.play(flags=self.mod(body))
        self.assertEqual(self.seen(), ["is ", "[masked]\n"])
        self.assertNotIn(rest.encode(), self.stored_bytes())

    def test_an_iterator_flattens_any_iterable(self):
        self.play(
            flags=self.mod("await see([1].values().flatMap((n) => new Set([n, 2])).toArray());")
        )
        self.assertEqual(self.seen(), [[1, 2]])


class Redirects(WithMod):
    def setUp(self):
        super().setUp()
        self.far = Loopback(lambda _: Response("far"))
        self.addCleanup(self.far.close)

        def answer(request):
            if request.path == "/end":
                return Response(f"near {request.method} {request.text}")
            _, status, place = request.path.split("/")
            target = {"near": "/end", "far": self.far.url, "loop": request.path}[place]
            return Response("moved", int(status), {"location": target})

        self.near = Loopback(answer)
        self.addCleanup(self.near.close)

    def fetch(self, *paths, options=""):
        body = f"""for (const path of {list(paths)}) await see(await $.http.fetch(
          '{self.near.url}' + path, {{headers: {{'x-own': 'mine', accept: 'a/b'}}, {options}}},
        ).then(({{text}}) => text, (error) => error.message));"""
        self.play(flags=self.mod(body))
        return self.seen()

    def test_a_mods_headers_stay_with_their_origin(self):
        near, far, loop = self.fetch("/302/near", "/301/far", "/302/loop")
        self.assertEqual([near, far], ["near GET ", "far"])
        self.assertIn("redirected more than 20 times", loop)
        self.assertEqual(self.near.requests[1].headers["x-own"], "mine")
        self.assertNotIn("x-own", self.far.requests[0].headers)
        self.assertEqual(self.far.requests[0].headers["accept"], "a/b")

    def test_so_does_a_body(self):
        texts = self.fetch(
            "/303/near", "/307/near", "/307/far", options="method: 'POST', body: 'b'"
        )
        self.assertEqual(texts, ["near GET ", "near POST b", "moved"])
        self.assertEqual(self.far.requests, [])

    def test_a_mod_may_take_a_redirect_for_the_response(self):
        self.assertEqual(self.fetch("/302/near", options="redirect: 'manual'"), ["moved"])
        self.assertNotIn("redirects", str(self.near.requests[0].headers))

    def test_or_for_a_failure(self):
        texts = self.fetch("/302/near", "/end", options="redirect: 'error'")
        self.assertEqual(texts, ["the request was redirected", "near GET "])


class Answers(WithMod):
    def refuse(self, body):
        flags = self.mod(f"const r = await next(e); {body}", "tool.call")
        self.play(bash("touch ran"), flags=[*flags, "--disallowed-tools", "Bash(touch *)"])
        self.assertFalse(self.exists("ran"))
        [denied] = self.records("call.denied")
        return denied["reason"]

    def test_a_refusal_looks_like_a_failure_too(self):
        reason = self.refuse("await see(r); return {...r, context: ['more']};")
        words = {key: reason for key in ("deny", "text", "result")}
        self.assertEqual(self.seen(), [{**words, "isError": True, "ref": 0}])

    def test_a_refusal_in_other_words_stays_one(self):
        self.assertEqual(self.refuse("return {ref: r.ref, isError: true, text: 'no'};"), "no")

    def effort_sent(self, model, onward):
        self.serve()
        self.model = f"anthropic/{model}"
        self.ask(*self.mod(f"await see(`${{e.effort}}`); return next({onward});", "turn.step"))
        self.assert_replays()
        return self.seen()[0], self.last.body.get("output_config", {}).get("effort")

    def test_a_step_that_is_passed_on_shows_an_effort_and_sends_none(self):
        self.assertEqual(self.effort_sent("claude-sonnet-4-6", "e"), ("medium", None))

    def test_the_effort_that_is_shown_can_be_chosen(self):
        sent = self.effort_sent("claude-sonnet-4-6", "{...e, effort: 'medium'}")
        self.assertEqual(sent, ("medium", "medium"))

    def test_it_does_not_follow_a_step_to_an_older_model(self):
        self.effort_sent("claude-sonnet-4-6", "{...e, model: 'claude-haiku-4-5'}")
        self.assertNotIn("thinking", self.last.body)

    def test_a_short_question_to_an_older_model_goes_without_its_effort(self):
        self.serve()
        asking = "{model: 'claude-haiku-4-5', prompt: 'well?', effort: 'low', maxTokens: 50}"
        self.ask(*self.mod(f"await see((await $.model.complete({asking})).text);"))
        self.assertEqual(self.seen(), ["done"])
