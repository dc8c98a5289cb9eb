"""A guard from `mod new` and `hook install`, inside Claude Code. scripts/test-real runs this."""

import json
import os
import shlex
import subprocess
import unittest

from project import BIN
from scenario import Scenario, bash
from stage import ClaudeCode, Stage

MODRAIL = shlex.quote(str(BIN / "modrail"))
# It notes which process each firing has, and leaves the rest to the guard.
WITNESS = """
import os

def register(on, options):
    @on("tool.call")
    async def note(host, e, next):
        with open("@SCRATCH@/processes", "a") as file:
            print(os.getpid(), file=file)
        return await next(e)
"""


class InstalledGuard(unittest.TestCase):
    def outcome(self, commands, prepare):
        scenario = Scenario(
            "an installed guard",
            bash(*commands),
            allow=["Bash"],
            files={"witness.py": WITNESS, "déjà vu/kept": ""},
            prepare=f"exec >/dev/null\n{prepare}",
        )
        self.stage = Stage(scenario, ClaudeCode(os.environ["CLAUDE_PROGRAM"]))
        self.addCleanup(self.stage.close)
        outcome = self.stage.outcome()
        return [value for key, value in sorted(outcome.items()) if key[0].isdigit()], outcome

    def why(self, call):
        words = [BIN / "modrail", "why", self.stage.session, call, "--json"]
        return json.loads(subprocess.check_output(words, env=self.stage.environment()))

    def check(self, language):
        verdicts, outcome = self.outcome(
            [
                "touch cold; git push --force",
                "cd 'déjà vu' && touch fine",
                "touch warm; git push -f",
            ],
            f"""{MODRAIL} mod new 'my mods/guard' --lang {language}
            {MODRAIL} hook install --mod witness.py --mod 'my mods/guard/guard.{language}'""",
        )
        self.assertEqual(verdicts, ["refused", "ran", "refused"], self.stage.account())
        self.assertEqual([key for key in outcome if key.startswith("file")], ["file déjà vu/fine"])
        self.assertEqual(self.why("toolu_model3_0")["says"][0]["reason"], "no forced pushes")
        processes = (self.stage.scratch / "processes").read_text().split()
        self.assertEqual(processes, processes[:1] * 3)

    def test_one_in_typescript_refuses_cold_and_warm(self):
        self.check("ts")

    def test_one_in_python_refuses_cold_and_warm(self):
        self.check("py")

    def test_no_call_runs_once_the_program_is_gone(self):
        verdicts, _ = self.outcome(
            ["touch made"],
            f"cp {MODRAIL} .. && ../modrail hook install --mod witness.py && rm ../modrail",
        )
        self.assertEqual(verdicts, ["refused"], self.stage.account())


if __name__ == "__main__":
    unittest.main()
