"""Claude Code itself, against a mock. scripts/test-real runs this, off the network."""

import json
import os
import shlex
import subprocess
import unittest

import outcomes
from project import BIN
from scenario import Scenario, bash, hook, servers
from scenarios import SCENARIOS
from stage import ClaudeCode, Stage, perform_all

GUARD = """
on_failure = "ask"

def register(on, options):
    @on("tool.call", {"tool": "Bash"})
    async def guard(host, e, next):
        if "broken" in e["command"]:
            raise RuntimeError("the guard is broken")
        if "forbidden" in e["command"]:
            return {"deny": "\\u00abnot that\\u00bb"}
        return await next(e)
"""


def claude_code():
    return ClaudeCode(os.environ["CLAUDE_PROGRAM"])


class RecordedOutcomes(unittest.TestCase):
    def test_claude_code_still_gives_them(self):
        claude, recorded = claude_code(), outcomes.load()
        self.assertEqual(claude.version(), recorded["version"])
        for scenario, (got, account) in perform_all(SCENARIOS, claude):
            with self.subTest(scenario.name):
                if wrong := outcomes.mismatches(recorded["outcomes"][scenario.name], got):
                    self.fail("\n".join(["", *wrong, "", account]))


class ReasonsOfRules(unittest.TestCase):
    def test_claude_code_keeps_the_rules_of_a_file_that_has_reasons(self):
        rule = "Bash(touch no *)"
        permissions = {"allow": ["Bash"], "deny": [rule], "reasons": {rule: "Not that one."}}
        for name in ("~/.claude/settings.json", ".claude/settings.json"):
            files = {name: {"permissions": permissions}}
            stage = Stage(Scenario(name, bash("touch no", "touch yes"), files=files), claude_code())
            self.addCleanup(stage.close)
            outcome = stage.outcome()
            self.assertIn("file yes", outcome)
            self.assertNotIn("file no", outcome)


class ModsInsideClaudeCode(unittest.TestCase):
    def guarded(self, command):
        """Bash is allowed, and `modrail hook` guards it. An MCP tool approves whatever is asked."""
        words = [str(BIN / "modrail"), "hook", "--mod", "guard.py", "--log", "@SCRATCH@/log.db"]
        scenario = Scenario(
            command,
            bash(command),
            allow=["Bash"],
            hooks={event: [hook(shlex.join(words))] for event in ("PreToolUse", "PostToolUse")},
            files={"guard.py": GUARD, ".mcp.json": servers("person")},
            flags=["--permission-prompt-tool", "mcp__person__approve"],
        )
        self.stage = Stage(scenario, claude_code())
        self.addCleanup(self.stage.close)
        return self.stage.outcome()

    def modrail(self, *words):
        words = [BIN / "modrail", *words, "--json", "--log", self.stage.scratch / "log.db"]
        settings = {"cwd": self.stage.project, "env": self.stage.environment(), "check": True}
        return json.loads(subprocess.run(words, stdout=subprocess.PIPE, **settings).stdout)

    def test_a_call_that_the_mod_passes_on_runs_unasked(self):
        outcome = self.guarded("touch fine")
        self.assertIn("file fine", outcome)
        self.assertNotIn("server person ran approve", outcome)
        self.assertFalse(self.modrail("replay", self.stage.session)["diverged"])

    def test_a_call_that_the_mod_denies_is_refused_and_explained(self):
        outcome = self.guarded("touch forbidden")
        self.assertEqual(outcome["1. Bash touch forbidden"], "refused")
        self.assertIn("model heard «not that»", outcome)
        self.assertNotIn("file forbidden", outcome)
        self.assertNotIn("server person ran approve", outcome)
        self.assertEqual(
            self.modrail("why", self.stage.session, "toolu_model1_0")["verdict"], "deny"
        )

    def test_a_call_whose_guard_fails_is_asked_about(self):
        outcome = self.guarded("touch broken")
        self.assertEqual(outcome.get("server person ran approve"), 1)
        self.assertIn("file broken", outcome)


if __name__ == "__main__":
    unittest.main()
