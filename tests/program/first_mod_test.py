"""Follows docs/first-mod.md, as a reader would who has a history of Claude Code's."""

import json
import re
import subprocess

from backtest_test import transcript
from project import ROOT, Project, assert_sound

HISTORY = ["git status", "rm -rf build && make", "rm notes.txt", "git push origin main"]


class FirstMod(Project):
    def shell(self, script, **more):
        ran = subprocess.run(
            ["bash", "-c", script],
            cwd=self.folder,
            env={**self.environment, "CLAUDE_PROJECT_DIR": str(self.folder)},
            capture_output=True,
            text=True,
            **more,
        )
        assert_sound(ran.stderr)
        return ran

    def follow(self, page):
        guard, hook, printed = self.folder / "guard/guard.ts", None, ""
        for kind, block in re.findall(r"```(\w+)\n(.*?)```", page, re.S):
            if kind == "sh":
                printed = ""
                for command in block.splitlines():
                    ran = self.shell(command)
                    finds = "backtest" in command and "--expect" not in command
                    self.assertEqual(ran.returncode, int(finds), (command, ran.stdout, ran.stderr))
                    self.assertNotIn("no pass", ran.stderr)
                    printed += ran.stdout
            elif kind == "ts":
                text = guard.read_text()
                guard.write_text(
                    text.replace(hook, block) if hook else f"{text.rstrip()[:-2]}{block}}};\n"
                )
                hook = block
            else:
                for line in block.splitlines():
                    self.assertIn(line, printed)

    def test_from_the_history_to_a_guard_that_refuses(self):
        self.write(self.home / ".claude/projects/-project/a.jsonl", transcript("a", HISTORY))
        self.follow((ROOT / "docs/first-mod.md").read_text().split("## Examples")[0])
        self.modrail("backtest", "--mod", "guard/guard.ts", status=1)
        self.modrail("backtest", "--mod", "guard/guard.ts", "--expect", "guard/cases.jsonl")
        settings = json.loads((self.folder / ".claude/settings.json").read_text())
        [installed] = settings["hooks"]["PreToolUse"][0]["hooks"]
        event = {"hook_event_name": "PreToolUse", "session_id": "new", "tool_name": "Bash"}
        event["tool_input"] = {"command": "/bin/rm -f -R ."}
        answer = json.loads(self.shell(installed["command"], input=json.dumps(event)).stdout)
        self.assertEqual(answer["hookSpecificOutput"]["permissionDecision"], "deny")
        self.assertEqual(len(self.json("calls", "--refused")), 1)
