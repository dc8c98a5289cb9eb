"""`backtest --save`, `--expect`, `--junit` and `--respell`."""

import json
import xml.etree.ElementTree as ElementTree

import backtest_test
from project import call

NAIVE = """
import re

def register(on, options):
    @on("tool.call", {"tool": "Bash", "command": re.compile("git push -f")})
    async def refuse(host, e, next):
        return {"deny": "no forced pushes"}
"""


class Cases(backtest_test.Backtest):
    def save(self, mod):
        self.write("guard.py", mod)
        self.modrail("backtest", "--mod", "guard.py", "--save", "cases.jsonl", status=1)
        return [json.loads(line) for line in (self.folder / "cases.jsonl").read_text().splitlines()]

    def expect(self, *flags, status=0):
        nowhere = {**self.environment, "MODRAIL_LOG": str(self.scratch / "none.db")}
        words = ["backtest", "--mod", "guard.py", "--expect", "cases.jsonl", *flags]
        ran = self.modrail(*words, status=status, env=nowhere)
        self.assertFalse((self.scratch / "none.db").exists())
        return ran

    def test_hits_and_near_misses_hold_until_the_guard_changes(self):
        self.history("a", "ls", "git push -f", "git push origin", "make")
        cases = self.save(NAIVE)
        self.assertEqual(
            [(each["verdict"], each["input"]["command"]) for each in cases],
            [("deny", "git push -f"), ("allow", "git push origin")],
        )
        self.assertNotIn("output", cases[0])
        self.assertEqual(self.expect().stdout, "2 passed, 0 failed\n")
        self.write("guard.py", NAIVE.replace("push -f", "push"))
        shown = self.expect("--junit", "report.xml", status=1).stdout
        self.assertIn(
            "cases.jsonl:2  Bash git push origin\n        expected allow, found deny", shown
        )
        suite = ElementTree.parse(self.folder / "report.xml").find("testsuite")
        self.assertEqual((suite.get("tests"), suite.get("failures")), ("2", "1"))

    def test_a_stateful_hit_has_only_what_it_needs_before_it(self):
        self.history("a", "ls", "commit 1!", "pwd!", "ls", "commit 2!", "make!", "commit 3")
        hit, early, *_ = self.save(backtest_test.COUNTER)
        self.assertEqual(
            [each["input"]["command"] for each in hit["before"]], ["commit 1!", "commit 2!"]
        )
        self.assertEqual((early["verdict"], len(early["before"])), ("allow", 1))
        self.expect()
        for limit in ("1", "3"):
            self.write("guard.py", backtest_test.COUNTER.replace(">= 2", f">= {limit}"))
            self.expect(status=1)

    def test_saving_again_keeps_what_was_edited(self):
        self.history("a", "git push -f")
        [hit] = self.save(NAIVE)
        own = {"verdict": "allow", "tool": "Bash", "input": {"command": "echo é <&> \x01"}}
        self.write(
            "cases.jsonl", f"\ufeff{json.dumps({**hit, 'note': 'mine'})}\r\n\r\n{json.dumps(own)}"
        )
        self.history("b", "git push -f again", first=5)
        self.modrail("backtest", "--mod", "guard.py", "--save", "cases.jsonl", status=1)
        self.assertIn("mine", (self.folder / "cases.jsonl").read_text())
        self.assertEqual(self.expect("--junit", "report.xml").stdout, "3 passed, 0 failed\n")
        self.assertIn(
            "é <&>",
            ElementTree.parse(self.folder / "report.xml").findall(".//testcase")[1].get("name"),
        )

    def test_a_bad_file_is_named_with_its_line(self):
        self.write("guard.py", NAIVE)
        good = '{"verdict": "deny", "tool": "Bash", "input": {"command": "git push -f"}}\n'
        for line, cause in [
            ('{"tool": "Bash", "input": {}}', "verdict"),
            ('{"verdict": "no", "tool": "Bash", "input": {}}', "verdict"),
            ('{"verdict": "deny", "tool": "Bash", "inptu": {}}', "inptu"),
            ('{"verdict": "deny", "tool": "Bash"}', "input"),
            ('{"verdict": "allow", "tool": "bash", "input": {"command": "ls"}}', "write Bash"),
            ('{"verdict": "deny", "event": "fs.write"}', "cannot raise"),
            ("{", "line"),
        ]:
            self.write("cases.jsonl", good + line)
            self.assertRegex(self.expect(status=2).stderr, f"cases.jsonl:2: .*{cause}")
        for nothing in ("\n", good.replace("deny", "allow")):
            self.write("cases.jsonl", nothing)
            self.assertIn("no cases", self.expect(status=2).stderr)
        self.assertIn("overwrite", self.expect("--junit", "./cases.jsonl", status=2).stderr)

    def test_personal_rules_hide_no_gap_of_the_guard(self):
        self.write(self.home / ".claude/settings.json", {"permissions": {"deny": ["Bash(git *)"]}})
        self.history("a", "git push -f", "git status")
        self.assertEqual([each["verdict"] for each in self.save(NAIVE)], ["deny", "allow"])
        self.write("guard.py", NAIVE.replace("push", "pull"))
        self.expect(status=1)

    def test_cases_hold_in_another_checkout_and_keep_no_content(self):
        def write(name):
            return call("Write", file_path=str(self.folder / name), content="hunter2")

        self.play(write(".env"), write("notes"), flags=backtest_test.BYPASS)
        guard = NAIVE.replace(
            '{"tool": "Bash", "command": re.compile("git push -f")}', '"Edit(/.env)"'
        )
        self.assertEqual([each["verdict"] for each in self.save(guard)], ["deny", "allow"])
        saved = (self.folder / "cases.jsonl").read_text()
        self.assertNotIn("hunter2", saved)
        self.assertNotIn(str(self.scratch), saved)
        self.folder = self.folder.rename(self.scratch / "elsewhere")
        self.expect()

    def test_a_guard_that_fails_has_not_refused(self):
        self.history("a", "git push -f")
        self.save(NAIVE)
        self.write("guard.py", NAIVE.replace("return {", "return 1 / 0, {"))
        self.assertIn("guard failed", self.expect(status=1).stdout)
        brittle = NAIVE.replace('re.compile("git push -f")', 're.compile(".")')
        self.write(
            "guard.py",
            brittle.replace("return {", "assert e['command'] == 'git push -f'; return {"),
        )
        self.assertIn("could not be decided", self.expect("--respell", status=1).stdout)

    def test_other_spellings_get_past_a_regex_and_not_past_a_rule(self):
        self.history("a", "git push -f")
        self.write("guard.py", NAIVE)
        escapes = self.json("backtest", "--mod", "guard.py", "--respell", status=1)["escapes"]
        self.assertLessEqual(
            {"git push --force", "git -C . push -f"}, {each["spelling"] for each in escapes}
        )
        report = self.json(
            "backtest", "--disallowedTools", "Bash(git push *)", "--respell", status=1
        )
        self.assertEqual(report["escapes"], [])
        self.assertGreater(report["respellings"], 10)
        self.save(NAIVE)
        self.assertIn("Escapes\n  git push -f", self.expect("--respell", status=1).stdout)
