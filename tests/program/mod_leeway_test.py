"""What scripts written for Claude Code get away with: spare fields, its paths, its later calls."""

import json

from mod_session_test import WithAModel, after_first_turn
from project import bash, call

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ"
    "AAAADUlEQVR4nGP4z8DwHwAFAAH/iZk9HQAAAABJRU5ErkJggg=="
)


class SpareFields(WithAModel):
    def runs_despite(self, event, answer):
        self.mod(f"on('{event}', async ($, e, next) => ({answer}));")
        self.replies = [bash("touch ran")]
        self.errors = self.modrail("run", "go", "--on-ask", "deny", *self.flags).stderr
        self.assertIn("tool_result", self.told())
        self.assert_replays()
        return self.exists("ran")

    def test_a_verdict_holds_and_the_field_is_named(self):
        self.assertTrue(self.runs_despite("tool.check", "{decision: 'allow', decider: 'host'}"))
        self.assertIn('takes no "decider"', self.errors)

    def test_a_refusal_keeps_its_words(self):
        self.assertFalse(self.runs_despite("tool.call", "{deny: 'not here', blocked: true}"))
        self.assertIn("not here", self.told())

    def test_a_misspelt_objection_is_no_allow(self):
        self.assertFalse(self.runs_despite("tool.check", "{...await next(e), denied: 'no'}"))

    def test_nor_is_an_objection_in_another_form(self):
        self.mod(
            "const forms = [{deny: 'no'}, {dney: 'no'}, {isBlocked: 1}, {do: 'ask'}, {ok: false}];",
            """on('tool.check', async ($, e, next) =>
              ({...await next(e), ...forms[e.input.command.at(-1)]}));""",
        )
        self.replies = [bash(f"touch ran{number}") for number in range(6)]
        self.modrail("run", "go", "--on-ask", "deny", *self.flags)
        self.assertEqual([each.name for each in self.folder.glob("ran*")], ["ran5"])

    def test_nor_is_an_answer_of_unknown_fields(self):
        self.assertFalse(self.runs_despite("classic.PreToolUse", "{dney: 'no'}"))

    def test_nor_is_a_copy_of_the_call(self):
        self.assertFalse(self.runs_despite("classic.PreToolUse", "{...e, allow: true}"))


class Approvals(WithAModel):
    def test_what_a_script_allows_for_the_session_is_not_asked_again(self):
        self.mod(
            """on('classic.PermissionRequest', async ($, e) => {
              await note($, 'asked', e.tool_input.command);
              return {decision: {behavior: 'allow', updatedPermissions: e.permission_suggestions}};
            });"""
        )
        self.flags[self.flags.index("bypassPermissions")] = "default"
        self.replies = [bash("touch a"), bash("touch a"), bash("touch b")]
        self.run_once()
        self.assertEqual(self.notes("asked"), ["touch a", "touch b"])
        self.assertTrue(self.exists("b"))
        self.assert_replays()

    def test_python_grants_permissions_too(self):
        text = """
def register(on, options):
    @on("classic.PermissionRequest")
    async def grant(host, e, next):
        updates = e["permission_suggestions"]
        return {"decision": {"behavior": "allow", "updatedPermissions": updates}}
"""
        self.play(bash("touch a"), bash("touch a"), flags=["--mod", self.write("m.py", text)])
        self.assertEqual([each["by"] for each in self.records("approval.answered")], ["m"])
        self.assert_replays()


class Habits(WithAModel):
    def test_bash_may_ask_to_leave_a_sandbox_that_is_not_there(self):
        self.replies = [bash("touch ran", dangerouslyDisableSandbox=True)]
        self.run_once()
        self.assertTrue(self.exists("ran"))

    def test_a_wish_to_break_the_cache_is_no_fault(self):
        answer = "({...await next(e), breakPromptCache: true})"
        self.mod(f"on('prompt.compose', async ($, e, next) => {answer});")
        self.assertNotIn("breakPromptCache", self.run_once().stderr)

    def test_the_state_of_the_built_in_mods_is_not_heard(self):
        self.mod(
            "on('state.*', async ($, e, next) => (await note($, 'key', e.key), next(e)));",
            after_first_turn("await $.state.set('own', 1);"),
        )
        self.replies = [call("Read", file_path=str(self.write("a", "text")))]
        self.run_once()
        self.assertEqual(set(self.notes("key")), {"own"})
        self.assert_replays()


class Images(WithAModel):
    def assert_sees_image(self, answer):
        source = json.dumps({"type": "base64", "media_type": "image/png", "data": PIXEL})
        self.mod(
            f"const source = {source};",
            "const blocks = [{type: 'text', text: 'shot'}, {type: 'image', source}];",
            """on('session.start', async ($, e, next) => {
              await $.tool.register({name: 'look', description: 'Looks'});
              return next(e);
            });""",
            f"on('tool.run', () => ({answer}));",
        )
        self.replies = [call("mcp__m__look")]
        self.run_once()
        self.assertIn(PIXEL, self.told())
        self.assertIn("shot", self.told())

    def test_in_the_result(self):
        self.assert_sees_image("{result: blocks}")

    def test_beside_the_result(self):
        self.assert_sees_image("{result: 'hidden', content: blocks}")
        self.assertNotIn("hidden", self.told())


class Calls(WithAModel):
    def values(self, *expressions, before=""):
        self.mod(
            after_first_turn(before + "".join(f"await note($, 'n', {e});" for e in expressions))
        )
        self.run_once()
        self.assert_replays()
        return self.notes("n")

    def test_only_the_sessions_own_transcript_is_led_elsewhere(self):
        values = self.values(
            "$.fs.read(`${folder}/s.jsonl`).then((text) => text.includes('reply 1'))",
            "$.fs.exists(`${folder}/other.jsonl`)",
            "count(['grep', '-c', 'reply 1', `${folder}/s.jsonl`])",
            """count(['sh', '-c', `/bin/cat /dev/null "${folder}/s.jsonl" | grep -c 'reply 1'`])""",
            "count(['sh', '-c', 'grep -c reply ~/.claude/projects/*/s.jsonl'])",
            before="""const folder = '/home/a b/.claude/projects/-work';
              const count = async (argv) => (await $.process.run(argv)).stdout;""",
        )
        self.assertEqual(values, [True, False, "1\n", "1\n", "1\n"])

    def test_a_listing_leads_to_the_transcript_which_has_the_title(self):
        names, title = self.values(
            "files.map((each) => [each.name, each.kind, each.size > 0])",
            "$.fs.read(`${folder}/${files[0].name}`).then((all) => all.trim().split('\\n').pop())",
            before="""await $.command.run({command: 'rename', args: 'Cats'});
              const all = `${await $.env.get('HOME')}/.claude/projects`;
              const folder = `${all}/${(await $.fs.list(all))[0].name}`;
              const files = await $.fs.list(folder);""",
        )
        self.assertEqual(names, [["s.jsonl", "file", True]])
        self.assertEqual(title, '{"customTitle":"Cats","sessionId":"s","type":"custom-title"}')

    def test_a_file_in_the_users_own_projects_is_no_transcript(self):
        path = self.write("projects/app/s.jsonl", "the mod's own")
        self.assertEqual(self.values(f"$.fs.read('{path}')"), ["the mod's own"])

    def test_a_transcripts_path_stays_one_word(self):
        for name in ("XDG_CACHE_HOME", "TMPDIR"):
            self.environment[name] = str(self.write(self.scratch / "it's here/x", "").parent)
        line = "grep -c reply ~/.claude/projects/-work/s.jsonl"
        values = self.values(f"$.process.run(['sh', '-c', '{line}']).then((ran) => ran.stdout)")
        self.assertEqual(values, ["1\n"])

    def test_a_links_version_is_that_of_its_file(self):
        (self.folder / "link").symlink_to(self.write("a", "old"))
        write = "$.fs.write('link', 'newer', {ifVersion}).then((change) => change.isSet)"
        before = "const ifVersion = (await $.fs.stat('link')).version;"
        self.assertEqual(self.values(write, write, before=before), [True, False])

    def test_a_link_that_leads_nowhere_is_there(self):
        (self.folder / "link").symlink_to("nowhere")
        [found] = self.values("$.fs.stat('link', {resolve: true})")
        self.assertEqual((found["kind"], found["isLink"]), ("other", True))
        self.assertNotIn("realPath", found)

    def test_a_hook_that_keeps_writes_away_keeps_a_file_from_being_removed(self):
        self.write("a", "kept")
        for answer in ("{deny: 'no'}", "{value: {}}"):
            with self.subTest(answer):
                self.mod(
                    f"on('fs.write', () => ({answer}));",
                    after_first_turn("await note($, 'n', $.fs.remove('a'));"),
                )
                self.run_once()
                self.assertIn("rejected", self.notes("n")[-1])
                self.assertTrue(self.exists("a"))

    def test_a_program_is_told_of_the_entrypoint(self):
        ran = "$.process.run(['printenv', 'CLAUDE_CODE_ENTRYPOINT']).then((ran) => ran.stdout)"
        self.assertEqual(self.values(ran), ["sdk-cli\n"])

    def test_what_node_may_lack(self):
        endless = "(function* () { for (let n = 0; ; n++) yield n; })()"
        expected = {
            f"{endless}.drop(2).filter((n) => n % 2).take(2).toArray()": [3, 5],
            "[...[5, 6].values().map((n, i) => n * i)]": [0, 6],
            f"[{endless}.find((n) => n > 2), {endless}.every((n) => n < 2)]": [3, False],
            "Iterator.from([1, 2]).flatMap((n) => [n, n]).reduce((sum, n) => sum + n)": 6,
            "Array.fromAsync({length: 2}, async (_, i) => i)": [0, 1],
            "[3, 1, 2].toSorted().toReversed().with(-1, 0).toSpliced(0, 1)": [2, 0],
            "Object.groupBy([1, 2, 3], (n) => n % 2)": {"0": [2], "1": [1, 3]},
            "[...new Set([1, 2]).symmetricDifference(new Set([2, 3]))]": [1, 3],
            "new Map([[1, 2]]).getOrInsertComputed(1, () => 3)": 2,
            "Uint8Array.fromHex('fbff').toBase64({alphabet: 'base64url'})": "-_8=",
            "'axb a.b'.search(RegExp.escape('a.b'))": 4,
            "Promise.try(() => JSON.parse('')).catch(Error.isError)": True,
            "AbortSignal.any([AbortSignal.abort('why')]).reason": "why",
            "[URL.canParse('no address'), '\\ud800'.isWellFormed()]": [False, False],
        }
        self.assertEqual(self.values(*expected), [*expected.values()])

    def test_paths_stay_text(self):
        self.write("-r $(touch made)", "kept")
        self.values("$.fs.rename('-r $(touch made)', '-new/a *')", "$.fs.copy('absent', 'no/b')")
        self.assertEqual([self.exists(n) for n in ("-new/a *", "made", "no")], [True, False, False])

    def test_a_condition_on_a_file_is_not_passed_over(self):
        self.write("a", "kept")
        self.assertIs(self.values("$.fs.remove('a', {ifVersion: 1})")[0]["isDeleted"], False)
        self.assertTrue(self.exists("a"))

    def test_a_question_from_the_conversation_has_it(self):
        self.values("$.model.complete({from: {}, prompt: 'risks?'})")
        self.assertRegex(self.told(), "reply 1.*risks")

    def test_a_dialogue_reaches_the_model(self):
        turns = [
            {"role": role, "content": f"{role} says"} for role in ("user", "assistant", "user")
        ]
        self.values(f"$.model.complete({{prompt: {json.dumps(turns)}}})")
        self.assertRegex(self.told(), "user says.*assistant says.*user says")

    def test_a_stream_has_the_reply(self):
        values = self.values("Array.fromAsync($.model.stream({prompt: 'x'}))")
        self.assertEqual(values, [[{"text": "reply 2"}]])
