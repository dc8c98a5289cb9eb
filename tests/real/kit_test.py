"""Claude Code judges the tests of the kit as modrail does. scripts/test-real runs this."""

import os
import re
import shutil
import subprocess

from mod_tests_test import KIT
from project import PATIENCE_SECONDS, Project
from stage import ClaudeCode


class Kit(Project):
    def test_both_programs_agree(self):
        claude = ClaudeCode(os.environ["CLAUDE_PROGRAM"])
        shutil.copytree(KIT, self.folder / "kit")
        said = subprocess.run(
            [claude.program, "plugin", "test", "kit"],
            cwd=self.folder,
            env={**self.environment, **claude.environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE_SECONDS,
        ).stdout
        verdicts = {name: word for word, name in re.findall(r"(?m)^\((\w+)\) (.*) \[", said)}
        tests = self.json("mod", "test", "kit", status=1)["tests"]
        self.assertCountEqual([each["name"] for each in tests], verdicts, said)
        for test in (each for each in tests if not each["skipped"]):
            self.assertEqual(test["passed"], verdicts[test["name"]] == "pass", test)
