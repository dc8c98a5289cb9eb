"""The official conformance suite's client scenarios, for each revision that has a list of them."""

import shlex
import subprocess
import sys
import unittest

from project import ROOT, Project

PACKAGE = ROOT / "build/npm/node_modules/@modelcontextprotocol/conformance"
CLIENT = shlex.join([sys.executable, "-S", str(ROOT / "tests/mcp/conformance_client.py")])


@unittest.skipUnless(PACKAGE.exists(), "run scripts/setup --tests")
class Conformance(Project):
    def passes(self, *words):
        command = ["node", PACKAGE / "dist/index.js", "client", "--command", CLIENT, *words]
        ran = subprocess.run(
            [*command, "--timeout", "120000"],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.assertEqual(ran.returncode, 0, ran.stdout[-6000:])
        return ran.stdout

    def test_all_that_2025_11_25_requires(self):
        version = ["--spec-version", "2025-11-25"]
        self.assertIn("auth/pre-registration", self.passes("--suite", "auth", *version))
        # One at a time, since a crowd would disturb the one that times a retry.
        for name in (
            "initialize",
            "tools_call",
            "elicitation-sep1034-client-defaults",
            "sse-retry",
        ):
            self.assertRegex(
                self.passes("--scenario", name, *version), r"Passed: [1-9].*, 0 failed"
            )

    def test_the_logins_of_2025_03_26(self):
        self.assertIn("endpoint-fallback", self.passes("--suite", "backcompat"))

    def test_all_that_2026_07_28_requires(self):
        self.assertIn("auth/iss-normalized", self.passes("--requirements", "2026-07-28"))


if __name__ == "__main__":
    unittest.main()
