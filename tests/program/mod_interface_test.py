"""Those forms of a mod's interface which Claude Code cannot be asked about against a mock."""

import base64
import json
import struct
from pathlib import Path

from loopback import Response
from mod_calls_test import WithMod
from project import bash, call

SEE_RECORD = "const ran = await next(e); await see(ran.result); return ran;"
ANY_COMMAND = ["--allowedTools", "Bash"]


def riff(chunk, body):
    return b"RIFF\0\0\0\0WEBP" + chunk + b"\0\0\0\0" + body


class Records(WithMod):
    def test_each_kind_of_image_has_its_size(self):
        frame = b"\xff\xc0\0\x0b\x08" + struct.pack(">HH", 200, 300)
        images = {
            "a.gif": b"GIF89a" + struct.pack("<HH", 300, 200),
            "a.jpg": b"\xff\xd8\xff\xe0\0\x04ab\xff\xc4\0\x02" + frame,
            "lossy.webp": riff(b"VP8 ", b"\0\0\0\x9d\x01\x2a" + struct.pack("<HH", 300, 200)),
            "exact.webp": riff(b"VP8L", b"\x2f" + struct.pack("<I", 299 | 199 << 14)),
            "wide.webp": riff(b"VP8X", bytes(4) + b"\x2b\x01\0\xc7\0\0"),
            "cut.jpg": b"\xff\xd8\xff\xe0\xff\xff",
        }
        reads = [call("Read", file_path=str(self.write(*each))) for each in images.items()]
        self.play(*reads, flags=self.mod(SEE_RECORD, "tool.call"))
        sizes = [each["file"].get("dimensions", {}) for each in self.seen()]
        sizes = [(each.get("originalWidth"), each.get("originalHeight")) for each in sizes]
        self.assertEqual(sizes, [(300, 200)] * 5 + [(None, None)])

    def test_output_that_only_looks_like_an_image_stays_text(self):
        url = "data:image/png;base64," + base64.b64encode(b"no image").decode()
        self.play(bash(f"echo '{url}'"), flags=[*self.mod(SEE_RECORD, "tool.call"), *ANY_COMMAND])
        self.assertIs(self.seen()[0]["isImage"], False)
        self.assertEqual(self.results(), [url + "\n"])

    def test_so_does_an_image_that_is_cut_short(self):
        head = b"GIF89a" + struct.pack("<HH", 300, 200) + b"and no end"
        url = "data:image/gif;base64," + base64.b64encode(head).decode()
        self.play(bash(f"echo '{url}'"), flags=ANY_COMMAND)
        self.assertEqual(self.results(), [url + "\n"])

    def test_a_long_output_is_kept_masked_until_the_session_closes(self):
        key = self.environment["ANTHROPIC_API_KEY"] = "sk-ant-made-up-0123456789"
        self.write("long", "a\n" * 30000 + key + "\nb" * 30000)
        body = """const ran = await next(e), path = ran.result.persistedOutputPath;
          await see([path, (await $.fs.read(path)).split('\\n')[30000].length]); return ran;"""
        self.play(bash("cat long"), flags=[*self.mod(body, "tool.call"), *ANY_COMMAND])
        [(path, length)] = self.seen()
        self.assertEqual(length, len("[masked]"))
        self.assertFalse(Path(path).exists())
        self.assert_replays()


class Calls(WithMod):
    def test_the_log_is_neither_removed_nor_replaced(self):
        self.write("free", "text")
        log = json.dumps(str(self.home / "log.db"))
        body = f"""for (const work of [() => $.fs.remove({log}), () => $.fs.copy('free', {log}),
          () => $.fs.rename('free', {log}), () => $.fs.copy({log}, 'copy')])
          await see(await failure(work()));"""
        self.play(flags=self.mod(body))
        self.assertEqual(["own log" in each for each in self.seen()], [True] * 4)
        self.assert_replays()

    def test_python_moves_files_too(self):
        self.write("a", "text")
        text = """
def register(on, options):
    @on("turn.start")
    async def move(host, e, next):
        await host.fs.copy("a", "b")
        await host.fs.rename("b", "c/d")
        await host.fs.remove("a")
        return await next(e)
"""
        self.play(flags=["--mod", self.write("move.py", text)])
        self.assertEqual([self.exists(each) for each in ("a", "b", "c/d")], [False, False, True])

    def test_a_kept_host_outlasts_any_number_of_hooks(self):
        text = """let open;
          export const register = (on) => {
            on('turn.start', ($, e, next) => {
              new Promise((resolve) => (open = resolve)).then(() => $.session.record('seen', [1]));
              return next(e); });
            on('clock.now', ($, e, next) => next(e));
            on('turn.complete', async ($, e, next) => {
              for (let count = 0; count < 100; count++) await $.clock.now();
              open();
              await $.session.cwd();
              return next(e); }); };"""
        self.play(flags=["--mod", self.write("kept.ts", text)])
        self.assertEqual(self.seen(), [1])
        self.assert_replays()

    def test_a_relayed_program_is_killed_when_its_loop_is_left(self):
        relay = """export const register = (on) =>
          on('process.spawn', async function* ($, e, next) {
          try { for await (const piece of next(e)) yield {...piece, text: piece.text.trim()}; }
          finally { await $.fs.write('left', ''); } });"""
        body = """const argv = ['sh', '-c', 'echo $$; exec sleep 99'];
          for await (const {text} of $.process.spawn({argv})) { var id = text; break; }
          await see(/^\\d+$/.test(id));
          while (await $.fs.exists(`/proc/${id}/cwd`)) await $.clock.sleep(10);"""
        self.play(flags=["--mod", self.write("relay.ts", relay), *self.mod(body)])
        self.assertEqual((self.seen(), self.exists("left")), ([True], True))

    def test_a_command_is_disposed_of(self):
        body = """const isListed = async () =>
            (await $.command.list()).some((c) => c.name === 'own');
          const {dispose} = await $.command.register({name: 'own', description: 'A thing'});
          await see([await isListed(), await dispose().then(isListed)]);"""
        self.play(flags=self.mod(body))
        self.assertEqual(self.seen(), [[True, False]])

    def test_a_turn_that_a_tool_has_ended_can_be_followed_by_another(self):
        self.serve(bash("true"), {"text": "later"})
        flags = self.mod("return {result: 'enough', isEnd: true};", "tool.run")
        self.assertEqual(self.ask(*flags)["status"], "completed")
        self.assertEqual(self.ask(*flags)["result"], "later")
        self.assertTrue(all(each["content"] for each in self.last.body["messages"]))
        self.assert_replays()

    def test_a_request_has_its_own_limit_and_bytes(self):
        self.serve(judge=lambda _: Response({}))
        body = f"""const url = '{self.server.url}/bytes';
          await $.http.fetch(url, {{method: 'PUT',
            body: {{base64: btoa('{{"a": 1}}')}}, timeoutMs: 90000}});"""
        ran = self.play(flags=self.mod(body))
        self.assertNotIn("timeoutMs", ran.stderr)
        self.assertEqual(self.server.requests[-1].body, {"a": 1})


class Models(WithMod):
    def run_mod(self, body):
        self.serve()
        model = ["--model", "anthropic/claude-sonnet-4-5"]
        return self.modrail("run", "go", "--session", "s", *model, *self.mod(body))

    def test_a_gateways_name_goes_to_the_sessions_provider_but_a_slip_does_not(self):
        ran = self.run_mod("""
          await $.model.complete({model: 'vendor/large', prompt: 'a'});
          await $.model.complete({model: 'ollama/small', prompt: 'for this machine alone'});
          await see(await $.model.complete({model: 'antropic/large', prompt: 'a'}));""")
        self.assertEqual(self.models(), ["claude-sonnet-4-5", "vendor/large"])
        self.assertIn("the model vendor/large begins with no provider", ran.stderr)
        self.assertIn("no provider serves", self.seen()[0]["message"])
        self.assert_replays()

    def test_a_schema_is_asked_for(self):
        asked = "{prompt: 'a', schema: {required: ['verdict']}}"
        self.run_mod(f"await see((await $.model.complete({asked})).isSchemaApplied);")
        self.assertIn("verdict", json.dumps(self.server.requests[-1].body["system"]))
        self.assertEqual(self.seen(), [False])


class Plugins(WithMod):
    def plugin(self, name, body, **manifest):
        self.write(f"{name}/.claude-plugin/plugin.json", {"name": name, **manifest})
        self.write(f"{name}/hooks/hooks.json", {"modules": ["./register.js"]})
        self.write(f"{name}/hooks/register.js", f"export const register = (on, options) => {body};")
        return ["--plugin-dir", name]

    def test_a_judge_is_told_what_a_plugin_provides(self):
        hook = "async ($, e, next) => { await $.session.record('seen', [e]); return next(e); }"
        flags = self.plugin("judge", f"on('plugin.register', {{name: 'other'}}, {hook})")
        self.write("other/commands/greet.md", "Greet")
        self.write("other/skills/tidy/SKILL.md", "---\ndescription: Tidies\n---\nTidy")
        stop = {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}
        self.write("other/hooks/hooks.json", {"hooks": stop})
        self.play(flags=[*flags, "--plugin-dir", "other"])
        parts = {kind: each for kind, each in self.seen()[0]["provides"].items() if each}
        hooks = [{"event": "Stop", "type": "command", "command": "true"}]
        self.assertEqual(parts, {"commands": ["greet"], "skills": ["tidy"], "hooks": hooks})

    def test_a_choice_that_is_not_listed_gives_way_to_the_default(self):
        hook = (
            "async ($, e, next) => { await $.session.record('seen', [options]); return next(e); }"
        )
        option = {"type": "string", "options": ["slow", "fast"], "default": "slow"}
        flags = self.plugin("mod", f"on('turn.start', {hook})", userConfig={"pace": option})
        settings = {"pluginConfigs": {"mod": {"options": {"pace": "quick"}}}}
        ran = self.play(flags=[*flags, "--settings", json.dumps(settings)])
        self.assertEqual(self.seen(), [{"pace": "slow"}])
        self.assertIn("counts as unset", ran.stderr)

    def test_check_names_the_variable_for_folders_of_plugins(self):
        self.environment["CLAUDE_CODE_PLUGIN_DIRS"] = str(self.folder)
        ran = self.modrail("check", status=None)
        self.assertIn("pass each folder with --plugin-dir", ran.stdout + ran.stderr)
