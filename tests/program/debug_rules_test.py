"""The debugger's routes that backtest typed rules and mark their hits."""

import json

from debug_client import Debugged
from project import bash, call

FREELY = ["--permission-mode", "bypassPermissions"]


def commands(report):
    return [each["input"]["command"] for each in report["hits"]]


class Rules(Debugged):
    def history(self, *commands, session="s"):
        calls = [{"name": "Bash", "input": {"command": each}} for each in commands]
        self.play({"tool_calls": calls}, flags=FREELY, session=session)

    def expect(self, status, file="cases.jsonl", **permissions):
        settings = json.dumps({"permissions": permissions})
        return self.modrail("backtest", "--settings", settings, "--expect", file, status=status)

    def cases(self):
        return [
            json.loads(line)
            for line in (self.folder / "cases.jsonl").read_text().splitlines()
            if line
        ]

    def test_hits_are_those_of_the_command_in_the_chosen_sessions(self):
        self.history("ls", "rm -f a", "env rm -f b")
        self.history("rm -f c", "touch d", session="t")
        page = self.debug()
        report = page.backtest("deny", "\r\n Bash(rm *)\r\n\r\nBash(touch *) ")
        self.assertEqual(commands(report), ["rm -f a", "env rm -f b", "rm -f c", "touch d"])
        by_command = self.json(
            "backtest", "--disallowedTools", "Bash(rm *) Bash(touch *)", status=1
        )
        keys = ("session_id", "seq", "tool_use_id", "before", "after")
        self.assertEqual(
            [[each[key] for key in keys] for each in report["hits"]],
            [[each[key] for key in keys] for each in by_command["changes"]],
        )
        self.assertEqual(report["hits"][0]["reason"], "it matches the deny rule Bash(rm *)")
        asked = page.backtest("ask", "Bash(rm *)", session_id="t")
        self.assertEqual((commands(asked), asked["hits"][0]["after"]), (["rm -f c"], "ask"))

    def test_an_allow_rule_hits_the_calls_that_it_spares_a_question(self):
        self.history("ls", "touch a", "touch b && rm b")
        self.play(bash("touch c"), session="t", status=None)
        self.modrail("deny", "t", "call_1_1")
        self.modrail("resume", "t")
        report = self.debug().backtest("allow", "Bash(touch *)\nBash(ls)")
        found = [(each["input"]["command"], each["before"]) for each in report["hits"]]
        self.assertEqual(found, [("touch a", "allow"), ("touch c", "deny")])

    def test_what_is_wrong_with_a_rule_is_said_in_words(self):
        self.history("ls")
        page = self.debug()
        for kind, rules, words in [
            ("deny", "Bash(rm *", 'the rule "Bash(rm *"'),
            ("allow", "bash(ls)", "write Bash"),
            ("deny", " \n", "type a rule"),
            ("rewrite", "Bash", "allow, ask or deny"),
            ("deny", "Read\n" * 1001, "at most 1000"),
        ]:
            self.assertIn(words, page.post("backtests", 400, kind=kind, rules=rules))
        page.post("backtests", 404, kind="deny", rules="Bash", session_id="nobody")
        self.assertIn("run it again", page.get("backtests/unknown", 404))

    def test_a_wrong_hit_fails_the_cases_until_the_rule_is_mended(self):
        self.history("rm -f a", "rm -rf b")
        page = self.debug()
        marks = page.backtest("deny", "Bash(rm *)")["route"] + "/marks"
        page.post(marks, hit=0, mark="wrong")
        self.assertIn("expected allow, found deny", self.expect(1, deny=["Bash(rm *)"]).stdout)
        self.expect(0, deny=["Bash(rm -rf *)"])
        self.assertIn(
            "no cases", self.modrail("backtest", "--expect", "cases.jsonl", status=2).stderr
        )
        page.post(marks, hit=1, mark="right")
        self.assertEqual(self.expect(0, deny=["Bash(rm -rf *)"]).stdout, "2 passed, 0 failed\n")
        self.expect(1, deny=["Bash(rmdir *)"])
        again = self.debug().backtest("deny", "Bash(rm *)")
        self.assertEqual([each["mark"] for each in again["hits"]], ["wrong", "right"])

    def test_marks_on_allow_and_deny_rules_share_a_file(self):
        self.history("touch a", "touch /etc/hosts.none/b", "rm -f c")
        page = self.debug()
        marks = page.backtest("allow", "Bash(touch *)")["route"] + "/marks"
        page.post(marks, hit=0, mark="right")
        page.post(marks, hit=1, mark="wrong")
        page.post(page.backtest("deny", "Bash(rm *)")["route"] + "/marks", hit=0, mark="wrong")
        self.assertIn("expected ask, found allow", self.expect(1, allow=["Bash(touch *)"]).stdout)
        self.assertIn("expected allow, found ask", self.expect(1, allow=[]).stdout)
        self.assertEqual(self.expect(0, allow=["Bash(touch a)"]).stdout, "3 passed, 0 failed\n")
        self.write("odd.jsonl", {**self.cases()[0], "mode": "lax"})
        self.assertIn(
            "odd.jsonl:1: there is no permission mode lax", self.expect(2, "odd.jsonl").stderr
        )

    def test_a_mark_replaces_its_own_case_and_no_other_line(self):
        self.play(call("Write", file_path="a.txt", content="private words"), flags=FREELY)
        own = '{"verdict": "allow", "tool": "Bash", "input": {"command": "ls é"}}\r\n\r\n'
        self.write("cases.jsonl", "\ufeff" + own)
        save = ["backtest", "--disallowedTools", "Edit(a.txt)", "--save", "cases.jsonl"]
        self.modrail(*save, status=1)
        page = self.debug()
        marks = page.backtest("deny", "Edit(a.txt)")["route"] + "/marks"
        for mark, lines in [("wrong", 3), ("right", 3), ("none", 2)]:
            page.post(marks, hit=0, mark=mark)
            text = (self.folder / "cases.jsonl").read_bytes().decode()
            self.assertTrue(text.startswith("\ufeff" + own))
            self.assertEqual((text.count("\n"), f'"marked":"{mark}"' in text), (lines, lines == 3))
            self.assertNotIn("private words", text)

    def test_marks_go_only_to_the_file_that_the_command_names(self):
        self.history("rm -f a")
        self.write("notes.txt", "not cases\n")
        page = self.debug("--cases", "notes.txt")
        report = page.backtest("deny", "Bash(rm *)")
        self.assertIn("notes.txt:1", report["cases_error"])
        marks = report["route"] + "/marks"
        self.assertIn("notes.txt:1", page.post(marks, 400, hit=0, mark="right"))
        self.assertIn("file", page.post(marks, 400, hit=0, mark="right", file="other.jsonl"))
        page.post(marks, 404, hit=1, mark="right")
        self.assertEqual([each.read_text() for each in self.folder.iterdir()], ["not cases\n"])
        self.assertIn("the log itself", self.modrail("debug", "--cases", self.log, status=2).stderr)

    def test_no_hook_or_mod_runs_and_no_text_from_the_page(self):
        self.history("rm -f a")
        touch = f"touch {self.scratch}/ran"
        hooks = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": touch}]}]}}
        for settings in (".claude/settings.json", self.home / ".claude/settings.json"):
            self.write(settings, hooks)
        self.modrail("backtest", "--trust", status=None)
        (self.scratch / "ran").unlink()
        mod = self.write(
            "mod.py", f"import os\nos.system({touch!r})\ndef register(on, options): pass"
        )
        self.play(flags=["--trust", "--mod", mod], session="modded")
        (self.scratch / "ran").unlink()
        page = self.debug()
        report = page.backtest("deny", f"Bash(rm *)\nBash($({touch}))")
        page.post(report["route"] + "/marks", hit=0, mark="right")
        page.backtest("allow", "Bash(rm *)")
        page.post("backtests", 400, kind="deny", rules='Bash"]}, ' + json.dumps(hooks)[1:])
        page.post("backtests", 400, kind="deny", rules="Bash", mods=[str(mod)])
        self.assertFalse((self.scratch / "ran").exists())

    def test_no_report_outlasts_an_erasure(self):
        self.history("rm -f swordfish")
        printed = self.modrail("backtest", "--disallowedTools", "Bash(rm *)", "--json", status=1)
        page = self.debug("--backtest", self.write("report.json", "\ufeff" + printed.stdout))
        report = page.backtest("deny", "Bash(rm *)")
        self.assertIn("swordfish", json.dumps(page.get("report")))
        self.modrail("erase", "--text", "swordfish")
        for route in ("report", report["route"] + "/report"):
            self.assertIn("erased", page.get(route, 409))
        page.post(report["route"] + "/marks", 409, hit=0, mark="right")
        self.assertNotIn("swordfish", page.send("GET", page.address.path)[1])
        self.assertNotIn("swordfish", json.dumps(page.backtest("deny", "Bash(rm *)")))
