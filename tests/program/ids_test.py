"""The start of an id, and a call without its session."""

from call_history import BYPASS, History, used
from project import bash


class Ids(History):
    def test_every_command_that_reads_takes_the_start_of_an_id(self):
        self.play(bash("echo x > made"), flags=BYPASS[:2], session="alpha-one")
        page = self.scratch / "page.html"
        for words in (
            "show ID",
            "show ID --call CALL",
            "why ID CALL",
            "changes ID --call CALL",
            "blame made --session ID",
            "replay ID",
            "diff ID ID",
            "verify ID",
            "approvals ID",
            "usage ID",
            "calls ID",
            "suggest ID",
            "export ID",
            "backtest ID --disallowedTools Bash",
            f"debug ID --compare ID --html {page}",
        ):
            whole, start = (
                self.modrail(*words.replace("ID", id).replace("CALL", call).split(), status=None)
                for id, call in (("alpha-one", "call_1_1"), ("alp", "call_"))
            )
            self.assertIn(whole.returncode, (0, 1), (words, whole.stderr))
            self.assertEqual(start.returncode, whole.returncode, (words, start.stderr))
            if not words.startswith("backtest"):
                self.assertEqual(start.stdout, whole.stdout, words)
        fork = self.json("fork", "alp", "--session", "al")
        self.assertEqual((fork["parent_id"], fork["session_id"]), ("alpha-one", "al"))

    def test_a_whole_id_wins_and_an_ambiguous_start_lists_the_candidates(self):
        self.transcript("fix", [used("toolu_a", "ls a"), used("toolu_ab", "ls b")])
        self.transcript("fix-2", [used("toolu_c", "ls c")])
        self.assertEqual({each["session_id"] for each in self.json("calls", "fix")}, {"fix"})
        errors = self.modrail("show", "fi", status=2).stderr
        self.assertEqual({"fix", "fix-2"} - set(errors.split()), set())
        self.assertEqual(self.json("why", "fix", "toolu_a")["input"], {"command": "ls a"})
        self.assertIn("fix toolu_ab", self.modrail("why", "fix", "toolu", status=2).stderr)
        self.assertEqual(self.json("why", "fix-", "toolu")["tool_use_id"], "toolu_c")

    def test_the_hook_s_twin_of_a_session_makes_no_start_ambiguous(self):
        self.transcript("alpha", [used("toolu_a", "ls a")])
        self.environment["MODRAIL_HOOK"] = "1"
        self.hook("alpha", "PreToolUse", "toolu_b", "ls b")
        del self.environment["MODRAIL_HOOK"]
        self.assertEqual(self.json("show", "al"), self.json("show", "alpha"))
        self.assertEqual(self.json("show", "alpha."), self.json("show", "alpha.hook"))

    def test_why_tells_a_decision_of_the_hook_s_from_none(self):
        self.assertNotIn("allow", self.hook("h", "PreToolUse", "left", "make").stdout)
        self.hook("h", "PreToolUse", "denied", "git push x")
        story = self.modrail("why", "left").stdout
        self.assertIn("no mod gave a decision", story)
        self.assertNotIn("with allow", story)
        self.assertIn("answered tool.call with deny", self.modrail("why", "denied").stdout)

    def test_a_command_that_changes_a_session_does_not_guess(self):
        self.play(bash("touch x"), session="alpha-one", status=3)
        before = self.json("show", "alpha-one")
        for words in ("erase", "hold", "rewind", "cancel", "resume", "compact", "approve call_1_1"):
            name, *more = words.split()
            errors = self.modrail(name, "alpha", *more, status=2).stderr
            self.assertIn('"alpha" is the start of alpha-one', errors, name)
        self.modrail("approve", "alpha-one", "call_", status=2)
        self.assertEqual(self.json("show", "alpha-one"), before)

    def test_why_finds_the_session_of_a_call(self):
        for session in ("first", "second"):
            self.transcript(session, [used("toolu_once", "ls")])
            self.play(bash(f"echo {session}"), flags=BYPASS, session=f"run-{session}")
        self.assertEqual(self.json("why", "toolu_o")["session_id"], "first")
        self.assertIn("In the session first:", self.modrail("why", "toolu_once").stdout)
        errors = self.modrail("why", "call_1_1", status=2).stderr
        self.assertIn("run-first call_1_1  Bash echo first", errors)
        self.assertIn("run-second call_1_1  Bash echo second", errors)
        self.assertIn('no call "nothing"', self.modrail("why", "nothing", status=2).stderr)
        self.modrail("why", "", status=2)
        self.modrail("why", "first", "toolu_once", "more", status=2)

    def test_run_says_when_it_makes_a_new_session(self):
        self.assertIn(
            'Starting a new session "alpha-one".\n', self.play(session="alpha-one").stderr
        )
        self.assertNotIn("new session", self.play(session="alpha-one").stderr)
        self.assertIn('"alpha" is the start of alpha-one', self.play(session="alpha").stderr)
        self.assertEqual(len(self.json("sessions")), 2)
