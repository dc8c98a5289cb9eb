"""`hook install` and `hook uninstall`."""

import json
import subprocess

from project import Project

SETTINGS = ".claude/settings.json"
OTHERS = """{
    "z": [1.50, "a \\"}] b"],
    "//": "one",
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "echo modrail hook"}]}],
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": "./café.sh"}]}
        ]
    },
    "//": "two",
    "a": {}
}
"""


EMPTY = ['{"hooks": {}}', '{"hooks": {"PreToolUse": []}}']


def listening(*events):
    lines = [f"    on({each!r}, lambda host, e, next: {{'deny': 'no'}})\n" for each in events]
    return "def register(on, options):\n    pass\n" + "".join(lines)


class Installing(Project):
    def install(self, *events, flags=(), **more):
        self.write("guard.py", listening(*events))
        return self.modrail("hook", "install", "--mod", "guard.py", *flags, **more)

    def hooks(self, name=SETTINGS):
        return json.loads((self.folder / name).read_text("utf-8-sig")).get("hooks", {})

    def fire(self, name=SETTINGS, project=None):
        """Runs the last entry of PreToolUse as Claude Code would, from another directory."""
        command = self.hooks(name)["PreToolUse"][-1]["hooks"][0]["command"]
        event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(self.home)}
        event |= {"tool_name": "Bash", "tool_input": {"command": "rm x"}}
        own = {"CLAUDE_PROJECT_DIR": str(project or self.folder), "PATH": "/usr/bin:/bin"}
        printed = subprocess.check_output(
            ["sh", "-c", command],
            input=json.dumps(event).encode(),
            cwd=self.home,
            env=self.environment | own,
        )
        return json.loads(printed)["hookSpecificOutput"]["permissionDecision"]

    def test_the_entries_follow_what_the_mod_listens_to(self):
        for events, expected in [
            (["tool.call", "session.start"], ["PreToolUse"]),
            (["tool.check", "tool.output"], ["PreToolUse", "PostToolUse", "PostToolUseFailure"]),
            (["turn.*", "session.end"], ["UserPromptSubmit", "Stop", "SessionEnd"]),
            (["session.start"], ["SessionStart"]),
            (["classic.PostToolUseFailure"], ["PostToolUseFailure"]),
        ]:
            self.install(*events)
            self.assertEqual(
                {event: len(groups) for event, groups in self.hooks().items()},
                dict.fromkeys(expected, 1),
            )
        self.install("classic.*")
        self.assertEqual(len(self.hooks()), 21)
        self.assertEqual(self.hooks()["PreToolUse"][0]["hooks"][0]["onFailure"], "block")
        self.assertNotIn("onFailure", self.hooks()["Stop"][0]["hooks"][0])
        self.assertFalse(self.log.exists())

    def test_rules_and_hooks_count_and_no_handler_runs(self):
        stop = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
        self.write("m.py", "def register(on, _): on('session.start', lambda *_: open('ran', 'w'))")
        flags = ["--settings", json.dumps(stop), "--disallowedTools", "Bash(rm *)", "--mod", "m.py"]
        self.assertEqual(self.json("hook", "install", *flags)["events"], ["PreToolUse", "Stop"])
        self.assertFalse(self.exists("ran"))
        self.assertEqual(self.fire(), "deny")

    def test_the_command_works_from_anywhere_and_in_a_moved_project(self):
        name = "l'été $HOME/my guard.py"
        self.write(name, listening("tool.call"))
        self.modrail("hook", "install", "--mod", name, "--log", "own log.db")
        self.folder = self.folder.rename(self.scratch / "moved")
        self.assertEqual(self.fire(), "deny")
        self.assertTrue(self.exists("own log.db"))

    def test_the_other_scopes_apply_whatever_the_project_is(self):
        for scope, name in [
            ("local", ".claude/settings.local.json"),
            ("user", self.home / SETTINGS),
        ]:
            self.install("tool.call", flags=["--scope", scope])
            self.assertEqual(self.fire(name, project=self.home), "deny")
            self.assertIn(f"uninstall --scope {scope}", self.modrail("hook", "uninstall").stderr)
            self.modrail("hook", "uninstall", "--scope", scope)
            self.assertEqual(self.hooks(name), {})
        self.assertFalse(self.exists(SETTINGS))

    def test_all_else_in_the_file_stays_to_the_byte(self):
        windows = "\ufeff" + OTHERS.replace("\n", "\r\n").replace("    ", "\t")
        (self.folder / ".claude").mkdir()
        (self.folder / SETTINGS).symlink_to("../kept.json")
        for text in (OTHERS, windows, '{"b":1,"a":2}', "{}\n", *EMPTY):
            kept = self.write("kept.json", text, mode=0o640)
            self.install("tool.call", "tool.output")
            once = kept.read_bytes()
            self.assertIn("PostToolUse", self.hooks())
            self.assertEqual(once.count(b"\r"), once.count(b"\n") if text is windows else 0)
            self.assertIn("Already installed", self.install("tool.call", "tool.output").stdout)
            self.assertEqual(kept.read_bytes(), once)
            self.modrail("hook", "uninstall")
            self.assertEqual(kept.read_bytes(), text.encode())
            self.assertEqual(kept.stat().st_mode & 0o777, 0o640)
        self.assertTrue((self.folder / SETTINGS).is_symlink())

    def test_entries_that_were_written_by_hand_are_replaced_and_named(self):
        commands = ["modrail hook --mod old.ts", "./other", "'/my tools/modrail' hook --mod b.py"]
        commands += ["FOO=1 BAR='a b' modrail hook --mod d.py", "env FOO=1 /bin/modrail hook"]
        hooks = [{"type": "command", "command": each} for each in commands]
        hooks.append({"type": "command", "command": "modrail", "args": ["hook", "--mod", "c.py"]})
        self.write(SETTINGS, {"hooks": {"PreToolUse": [{"matcher": "Read", "hooks": hooks}]}})
        self.assertIn("replaces modrail hook --mod old.ts", self.install("tool.call").stderr)
        theirs, _ = self.hooks()["PreToolUse"]
        self.assertEqual(theirs, {"matcher": "Read", "hooks": [hooks[1]]})

    def test_uninstalling_one_mod_takes_no_other_with_it(self):
        self.write("second.py", listening("tool.call"))
        self.install("tool.call", flags=["--mod", "second.py"])
        self.assertFalse(self.json("hook", "uninstall", "--mod", "third.py")["changed"])
        self.modrail("hook", "uninstall", "--mod", "guard.py", status=2)
        both = ["--mod", "guard.py", "--mod", "second.py"]
        self.assertEqual(self.json("hook", "uninstall", *both)["events"], ["PreToolUse"])

    def test_uninstalling_goes_by_the_whole_path(self):
        for word in [
            '"$CLAUDE_PROJECT_DIR"/a/guard.py',
            '"${CLAUDE_PROJECT_DIR}/a/guard.py"',
            f"'{self.folder}/a/guard.py'",
            "~/../my\\ projéct/a/guard.py",
        ]:
            hook = {"type": "command", "command": f"FOO=1 modrail hook --mod {word}"}
            self.write(SETTINGS, {"hooks": {"PreToolUse": [{"hooks": [hook]}]}})
            self.assertFalse(self.json("hook", "uninstall", "--mod", "b/guard.py")["changed"])
            self.assertTrue(self.json("hook", "uninstall", "--mod", "./a/guard.py")["changed"])

    def test_a_flag_before_the_subcommand_is_refused(self):
        for command in ("install", "uninstall"):
            ran = self.modrail("hook", "--idle", "0", command, "--mod", "guard.py", status=2)
            self.assertIn(f"--idle must come after the word {command}", ran.stderr)

    def test_a_file_that_claude_code_cannot_read_is_left_alone(self):
        for text in ['{"a": 1,}', "// a\n{}", "[]", '{"hooks": []}', '{"hooks": {"Stop": {}}}']:
            file = self.write(SETTINGS, text)
            self.assertIn("was left as it is", self.install("tool.call", status=2).stderr)
            self.modrail("hook", "uninstall", status=2)
            self.assertEqual(file.read_text(), text)

    def test_what_a_hook_cannot_serve_is_named(self):
        warned = self.install("tool.call", "turn.step", "agent.spawn").stderr
        self.assertIn("guard: turn.step is never raised", warned)
        self.assertIn("guard: agent.spawn hears only", warned)
        self.assertNotIn("tool.call", warned)

    def test_nothing_is_installed_that_could_not_work_or_would_show_a_secret(self):
        self.install("turn.step", status=2)
        self.install(status=2)
        self.install("tool.cal", status=2)
        self.install("tool.call", flags=["--log", "postgres://me:hidden@localhost/log"], status=2)
        self.modrail("hook", "install", status=2)
        self.modrail("hook", "install", "--mod", "missing.py", status=2)
        self.assertFalse(self.exists(".claude"))
