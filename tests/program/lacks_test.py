"""`check` names what a mod or a plugin uses, and modrail or the machine lacks."""

import random
import re
from pathlib import Path

from project import ROOT, Project

REGISTER = """\
import {draw, Painter} from './lib/draw.js';
// $.ui.inComment()
const text = "$.ui.inText()", pattern = /['"]\\$.ui.inRegex()/;
async function later<T>(count: T, host) {
  await host.fs.truncate(`${await host.made.up()} $.ui.inTemplate()`);
}
const unrelated = (host) => host.name.trim();
export function register(hook) {
  hook('ui.render', () => <p>it's</p>);
  hook('session.start', async (api, e, onward) => {
    const {audio, ui: {open}} = api;
    const alias = api;
    await api?.fs.read('a');
    await alias.fs
      .chmod('a');
    audio.play({});
    open({});
    await later(1, api);
    new Painter(api);
    return onward(e);
  });
  hook('tool.call', {tool: 'Teleport'}, draw);
  hook('tool.call', {tool: ['Edit', 'MultiEdit']}, ($) => $.tool.call({tool: 'Beam'}));
}
"""
DRAW = """\
export const draw = (d) => {
  d.ui.blit();
  d['ui'].blit();
};
export class Painter {
  constructor(given) { this.given = given; }
  paint() { this.given.theme.pick(); }
}
"""
PYTHON = """\
from helpers.more import tidy
import sounds as noise
'''host.ui.in_text()'''

def register(on, options):
    @on("tool.call", {"tool": "Teleport"})
    async def guard(h, e, onward):  # h.ui.in_comment()
        files = h.fs
        await files.chmod(f"{await h.made.up()} {{h.ui.in_text()}}")
        await tidy("a", api=h)
        await noise.ring(h)
        await h.tool.call(tool="Beam")

    on("ui.render", lambda x, *_: x.ui.open())

def unrelated(h):
    return h.name.strip()
"""


class Lacks(Project):
    def warnings(self, *flags):
        self.report = self.json("check", *flags)
        return sorted(
            f"{Path(each['file']).name} {each.get('path', '')}: {each['message']}"
            for each in self.report["problems"]
        )

    def assert_warns(self, flags, *starts):
        got = self.warnings(*flags)
        self.assertEqual(len(got), len(starts), got)
        for warning, start in zip(got, sorted(starts), strict=True):
            self.assertTrue(warning.startswith(start), (warning, start))

    def listed(self, kind):
        return [each["text"] for each in self.report["active"] if each["kind"] == kind]

    def test_typescript_is_followed_through_names_and_files(self):
        self.write("m.tsx", REGISTER)
        self.write("lib/draw.ts", "\ufeff" + DRAW.replace("\n", "\r\n"))
        self.assert_warns(
            ["--mod", "m.tsx"],
            "draw.ts line 2, 3: $.ui.blit does nothing without a screen",
            "draw.ts line 7: $.theme.pick does nothing",
            "m.tsx line 5: $.made.up is a call that modrail lacks",
            "m.tsx line 5: $.fs.truncate is a call that modrail lacks",
            "m.tsx line 9: ui.render is never raised",
            "m.tsx line 14: $.fs.chmod is a call",
            "m.tsx line 16: $.audio.play does nothing",
            "m.tsx line 17: $.ui.open does nothing",
            "m.tsx line 22: names the tool Teleport",
            "m.tsx line 23: names the tool Beam",
        )
        self.assertEqual(
            self.listed("unused"), ["line 23: the tool MultiEdit, which modrail lacks"]
        )

    def test_so_is_python(self):
        self.write("m.py", PYTHON)
        self.write("helpers/more.py", "async def tidy(path, api):\n    await api.fs.truncate()\n")
        self.write("sounds.py", "async def ring(where):\n    await where.audio.play()\n")
        self.assert_warns(
            ["--mod", "m.py"],
            "m.py line 6: names the tool Teleport",
            "m.py line 9: $.fs.chmod is a call",
            "m.py line 9: $.made.up is a call",
            "m.py line 12: names the tool Beam",
            "m.py line 14: $.ui.open does nothing",
            "m.py line 14: ui.render is never raised",
            "more.py line 2: $.fs.truncate is a call",
            "sounds.py line 2: $.audio.play does nothing",
        )

    def test_a_type_of_attachment_is_named_only_if_it_never_comes(self):
        for kind, is_named in (("queued_command", True), ("skill_listing", False)):
            hook = f"on('prompt.attachment', {{type: '{kind}'}}, () => ({{text: null}}))"
            mod = self.write("m.ts", f"export const register = (on) => {hook};")
            said = self.modrail("check", "--mod", mod).stdout
            self.assertEqual("no attachment of that type" in said, is_named, said)

    def test_python_has_no_webassembly(self):
        self.write("m.py", "def register(on, _):\n  on('*', lambda h, e, n: h.wasm.compile('a'))")
        self.assert_warns(["--mod", "m.py"], "m.py line 2: $.wasm.compile is only for JavaScript")

    def test_claude_codes_memory_is_named_while_it_is_unread(self):
        name = re.sub("[^a-zA-Z0-9]", "-", str(self.folder))
        self.write(self.home / f".claude/projects/{name}/memory/MEMORY.md", "- A fact")
        self.assertEqual(self.warnings(), [])
        self.assertIn("memory is not given to the model", self.listed("note")[0])
        self.write(self.home / ".config/modrail/settings.json", {"memory": True})
        self.assertEqual((self.warnings(), self.listed("note")), ([], []))

    def test_casts_constants_and_odd_signs_hide_nothing(self):
        lines = [
            "const TOOL = 'Teleport';",
            "export const register = (on) => {",
            "  for (const name of ['turn.start', 'ui.render']) on(name, ($, e, next) => next(e));",
            "  on('tool.call', {tool: TOOL}, async ($, e) => {",
            "    await ($ as any).made.up(), ($.fs as unknown as {chmod: any}).chmod();",
            "    e.count++ / 2, $.fs.chown(1 / 2);",
            "    if (e) /'/.test(''), $.fs.link('a'); // Ends here.\r$.fs.flock();",
            "    await $.fs[e.verb]();",
            "  });",
            "};",
        ]
        self.write("m.ts", "\n".join(lines))
        self.assert_warns(
            ["--mod", "m.ts"],
            "m.ts line 3: ui.render is never raised",
            "m.ts line 4: names the tool Teleport",
            "m.ts line 5: $.made.up",
            "m.ts line 5: $.fs.chmod",
            "m.ts line 6: $.fs.chown",
            "m.ts line 7: $.fs.link",
            "m.ts line 7: $.fs.flock",
        )
        self.assertIn("line 8: a call with a computed name was not checked", self.listed("note"))

    def test_a_minified_mod_is_read(self):
        self.write(
            "m.js",
            'var $={a:{b(){}}},c=async t=>{t.fs.chmod()},r=o=>{o("ui.render",(t,e,n)=>n(e)),'
            'o("turn.start",async(t,e,n)=>([].map(t=>t.a.b()),$.a.b(),await c(t),t.ui.blit(),n(e)))'
            "};export{r as register};",
        )
        self.assert_warns(
            ["--mod", "m.js"],
            "m.js line 1: $.fs.chmod",
            "m.js line 1: $.ui.blit",
            "m.js line 1: ui.render is never raised",
        )

    def test_namesakes_of_the_host_and_watched_files_raise_no_alarm(self):
        self.write(
            "m.ts",
            """const tidy = (text) => text.replace(/a/, ($) => $.length.toString());
            const route = (req, res, next) => req.headers.get('a');
            export const register = (on) => on('classic.FileChanged', (host, e, next) => {
              e.hosts.map((host) => host.address.port);
              { const host = e.hosts[0]; host.socket.close(); }
              return next(e);
            });""",
        )
        self.assertEqual(self.warnings("--mod", "m.ts"), [])

    def test_a_tool_that_would_have_no_work_is_only_listed(self):
        for name, tools in (("a", "Read, LS, KillShell"), ("b", "Bash, LS, KillShell")):
            self.write(f"p/agents/{name}.md", f"---\ndescription: d\ntools: {tools}\n---\nWork.")
        self.assert_warns(["--plugin-dir", "p"], "b.md tools: names KillShell, which")
        self.assertEqual(self.listed("unused").count("tools: the tool LS, which modrail lacks"), 2)

    def test_a_mod_stands_beneath_those_that_depend_on_it(self):
        for name, needs in (("a", ["c@market"]), ("b", []), ("c", [])):
            self.write(f"{name}/.claude-plugin/plugin.json", {"name": name, "dependencies": needs})
            self.write(f"{name}/hooks/hooks.json", {"modules": ["m.js"]})
            hook = f"($, e, next) => next({{...e, text: e.text + '{name}'}})"
            self.write(f"{name}/hooks/m.js", f"export default (on) => on('prompt.submit', {hook})")
        for given, order in (("cba", "bac"), ("cab", "acb")):
            self.play(flags=[f"--plugin-dir={each}" for each in given], session=given)
            self.assertIn(f"go{order}", str(self.records("prompt.accepted", given)))

    def test_a_run_says_it_once(self):
        hook = "async ($, e, next) => { $.ui.blit(); return next(e); }"
        self.write("m.ts", f"export const register = (on) => on('*', {hook});")
        said = self.play(flags=["--mod", "m.ts"]).stderr
        self.assertEqual(said.count("m.ts: line 1: $.ui.blit does nothing"), 1, said)

    def test_the_examples_use_nothing_that_is_lacking(self):
        examples = [each for end in ("ts", "py") for each in ROOT.glob(f"examples/mods/*.{end}")]
        self.assertEqual(self.warnings(*[f"--mod={each}" for each in examples]), [])

    def test_a_mangled_source_is_survived(self):
        chance = random.Random(1)
        for name, source in (("m.tsx", REGISTER + DRAW), ("m.py", PYTHON)):
            flags = []
            for count in range(60):
                pieces = [
                    source[(at := chance.randrange(len(source))) : at + 40] for _ in range(30)
                ]
                flags += ["--mod", self.write(f"{count}{name}", "".join(pieces))]
            self.write(".mcp.json", {"mcpServers": {"keeps mods from loading": {"command": "a"}}})
            self.assertTrue(any("$." in each for each in self.warnings(*flags)))

    def test_the_parts_of_a_plugin(self):
        manifest = {
            "name": "p",
            "channels": [],
            "dependencies": ["q", {"name": "absent"}],
            "userConfig": {"key": {"required": True}},
        }
        self.write("p/.claude-plugin/plugin.json", manifest)
        self.write("q/README.md", "")
        for name in ("workflows/a.js", "monitors/monitors.json", "settings.json", "extras/a"):
            self.write(f"p/{name}", "{}")
        self.assert_warns(
            ["--plugin-dir", "p", "--plugin-dir", "q"],
            "monitors : is a part of plugins that modrail lacks",
            "plugin.json channels: has no effect",
            'plugin.json dependencies[1]: the plugin "absent" is not loaded',
            "plugin.json userConfig.key: is required",
            "settings.json : is a part",
            "workflows : is a part",
        )
        self.assertEqual(self.listed("unread"), ["extras"])

    def test_what_a_plugin_needs_of_the_machine(self):
        script = """#!/bin/sh
            own() { :; }
            own; command -v optional-one && optional-one
            absent-in-script "$CHAT_TOKEN" "${OTHER_TOKEN:-}" "$HOME"
        """
        self.write("p/run.sh", script, 0o755)
        self.write("p/fetch.py", "import urllib.request")
        line = '"$CLAUDE_PLUGIN_ROOT/run.sh" | absent-in-line "$ROOM"'
        commands = [line, 'python3 "${CLAUDE_PLUGIN_ROOT}/fetch.py"', "absent-alone"]
        stop = [{"hooks": [{"type": "command", "command": each} for each in commands]}]
        self.write("p/hooks/hooks.json", {"hooks": {"Stop": stop}})
        self.write("p/commands/c.md", "See !`absent-in-command $1`")
        servers = {"a": {"command": "absent-server"}, "b": {"url": "http://127.0.0.1:9/mcp"}}
        self.write("p/.mcp.json", servers)
        self.assert_warns(
            ["--plugin-dir", "p"],
            ".mcp.json plugin_p_a: the program absent-server is not on PATH",
            "c.md : the program absent-in-command",
            "hooks.json hooks.Stop: the program absent-in-line",
            "hooks.json hooks.Stop: the program absent-in-script",
            "hooks.json hooks.Stop: the variable CHAT_TOKEN is not set",
            "hooks.json hooks.Stop: the variable ROOM is not set",
            "hooks.json hooks.Stop[0].hooks[2].command: the program absent-alone",
        )
        self.assertEqual(
            self.listed("needs"),
            ["perhaps the network, for fetch.py", "to reach 127.0.0.1:9, for plugin_p_b"],
        )

    def test_what_is_meant_as_a_skill_and_is_none(self):
        skill = "---\ndescription: d\n---\nWork."
        for name in ("a/skill.md", "b.md", "group/c/SKILL.md", "named/d/SKILL.md", "e/SKILL.md"):
            self.write(f"p/skills/{name}", skill)
        self.write("p/skills/README.md", "Our skills.")
        self.write("p/.claude-plugin/plugin.json", {"name": "p", "skills": ["./skills/named"]})
        self.assert_warns(
            ["--plugin-dir", "p"],
            "skill.md : is not read as a skill; name it SKILL.md",
            "b.md : is not read as a skill; save it as",
            "SKILL.md : is not read as a skill; move its folder",
        )

    def test_subfolders_are_listed(self):
        self.write("web/app/CLAUDE.md", "Be brief.")
        self.write("web/.claude/skills/ship/SKILL.md", "Ship it.")
        self.write("web/node_modules/a/CLAUDE.md", "Not ours.")
        self.assertEqual(self.warnings(), [])
        files = {each["kind"]: each["file"] for each in self.report["active"]}
        self.assertEqual(files["instructions"], str(self.folder / "web/app/CLAUDE.md"))
        self.assertEqual(self.listed("skill"), ["ship, once a file in its folder is touched"])
