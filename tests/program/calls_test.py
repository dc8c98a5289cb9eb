"""`modrail calls`, and the SQL view of that name."""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import unittest
from contextlib import closing
from pathlib import Path

from call_history import BYPASS, GUARD, REFUSAL, History, used
from project import ROOT, bash, call

MOD = """
def register(on, options):
    @on("tool.call", {"tool": "Read"})
    async def look_first(host, event, next):
        await host.tool.call(tool="Bash", command="echo extension")
        return await next(event)

    @on("classic.PermissionRequest")
    async def refuse(host, event, next):
        return {"decision": {"behavior": "deny", "message": "not now"}}
"""


def brief(calls, *names):
    return [tuple(each.get(name) for name in names or ("tool_use_id", "outcome")) for each in calls]


class OnEitherStore:
    def test_a_run_s_calls_count_once_through_forks_copies_and_erasure(self):
        two = {"tool_calls": bash("true")["tool_calls"] + bash("git push x")["tool_calls"]}
        self.play(two, bash("exit 3"), flags=[*BYPASS, "--settings", GUARD], session="a")
        self.play(bash("echo other"), flags=BYPASS, session="b")
        asked_at = self.json("calls", "a")[-1]["seq"]
        self.modrail("fork", "a", "--session", "whole")
        self.modrail("fork", "a", "--session", "midway", "--at", str(asked_at))
        expected = [
            ("a", "call_1_1", "ok", None),
            ("a", "call_1_2", "refused", "permissions"),
            ("a", "call_2_1", "failed", None),
            ("b", "call_1_1", "ok", None),
        ]
        fields = ("session_id", "tool_use_id", "outcome", "refused_by")
        self.assertEqual(brief(self.all_calls(), *fields), expected)
        self.assertEqual(brief(self.json("calls", "midway"))[-1], ("call_2_1", "unknown"))
        self.modrail("erase", "a")
        self.assertEqual(brief(self.all_calls(), *fields[1:]), [each[1:] for each in expected])

    def test_a_subagent_s_and_a_mod_s_calls_are_listed(self):
        self.write("a.txt", "")
        mod = self.write("looker.py", MOD)
        delegation = call("Agent", description="d", prompt="p", subagent_type="general-purpose")
        self.play(call("Read", file_path="a.txt"), delegation, flags=[*BYPASS, "--mod", mod])
        calls = self.all_calls()
        self.assertEqual(
            brief(calls[:3], "session_id", "tool", "outcome", "requestedBy"),
            [("s", "Read", "ok", None), ("s", "Bash", "ok", "looker"), ("s", "Agent", "ok", None)],
        )
        self.assertGreater(len({each["session_id"] for each in calls}), 1)
        self.assertEqual(self.json("calls", "s"), calls)

    def test_transcripts_that_repeat_each_other_count_once(self):
        first = [used("t1", "ls"), used("t2", "make", "Exit code 2")]
        self.transcript("first", first)
        self.transcript("second", [*first, used("t3", "rm x", REFUSAL)])
        self.assertEqual(
            brief(self.all_calls(), "session_id", "tool_use_id", "outcome"),
            [("first", "t1", "ok"), ("first", "t2", "failed"), ("second", "t3", "refused")],
        )
        self.assertEqual(len(self.json("calls", "second")), 3)
        self.transcript("third", [used("t1", "pwd")])
        self.assertEqual(len(self.all_calls()), 4)

    def test_what_only_the_hook_saw(self):
        self.hook("h", "PreToolUse", "t1", "ls")
        self.hook("h", "PostToolUse", "t1", "ls", tool_response={"stdout": ""})
        self.hook("h", "PreToolUse", "t2", "git push x")
        self.hook("h", "PostToolUseFailure", "t3", "make", error="Exit code 2")
        self.hook("h", "PreToolUse", "t4", "rm x")
        self.hook("h", "PermissionRequest", None, "rm x", "--mod", self.write("no.py", MOD))
        self.hook("other", "PreToolUse", "t1", "sleep 9")
        outcomes = [each["outcome"] for each in self.all_calls()]
        self.assertEqual(outcomes, ["ok", "refused", "failed", "refused", "unknown"])
        self.assertEqual(brief(self.json("calls", "--grep", "push")), [("t2", "refused")])

    def test_the_hook_s_and_the_transcript_s_call_are_one_and_the_refusal_wins(self):
        self.hook("main", "PreToolUse", "t1", "git push a")
        self.hook("main", "PreToolUse", "t2", "git push b", agent_id="helper")
        self.transcript("main", [used("t1", "git push a", "Exit code 1")])
        inner = [used("t2", "git push b", "Exit code 1")]
        self.transcript("main", inner, "2025-03-02", self.folder / "src", agent="helper")
        self.hook("main", "PreToolUse", "t3", "ls")
        calls = self.all_calls()
        self.assertEqual(
            brief(calls, "tool_use_id", "outcome", "refused_by"),
            [("t1", "refused", "permissions"), ("t2", "refused", "permissions")]
            + [("t3", "unknown", None)],
        )
        self.assertEqual({each["project"] for each in calls}, {str(self.folder)})
        self.assertNotEqual(calls[1]["session_id"], "main")
        self.assertEqual(self.json("calls", calls[1]["session_id"]), [calls[1]])
        self.assertEqual(self.json("why", "t2")["verdict"], "deny")

    def test_an_outcome_that_the_transcript_does_not_tell(self):
        self.transcript("s", [used("t1", "make", "Exit code 2"), used("t2", "rm x", "Not today")])
        self.assertEqual(
            brief(self.all_calls(), "outcome", "may_be_refused"),
            [("failed", None), ("unknown", True)],
        )
        failed = self.modrail("calls", "--failed")
        self.assertNotIn("t2", failed.stdout)
        self.assertIn("1 more failed or was refused", failed.stderr)
        self.assertIn("failed or refused", self.modrail("calls", "--failed", "--refused").stdout)
        self.transcript("t", [used("t2", "rm x")], "2025-03-02")
        self.assertEqual(brief(self.all_calls()), [("t1", "failed"), ("t2", "ok")])

    def test_long_and_odd_text_is_found_as_text_and_is_gone_once_erased(self):
        odd = "100% _x_ 'é' \"q\" \\u0000 \\ .*\n\x1b[2J"
        long = "echo " + "filler " * 600 + "hunter2hunter2"
        self.transcript("s", [used("t1", odd), used("t2", long), used("t3", "b", "Exit code 1\0")])
        self.assertEqual(len(self.all_calls()), 3)
        for text in ("100% _x_", "'é' \"q\"", "\\u0000 \\ ", ".*\n"):
            self.assertEqual(brief(self.json("calls", "--grep", text)), [("t1", "ok")], text)
        self.assertEqual(self.json("calls", "--grep", "command"), [])
        self.assertNotIn("\x1b", self.modrail("calls", "--full").stdout)
        self.assertEqual(brief(self.json("calls", "--grep", "hunter2")), [("t2", "ok")])
        self.modrail("erase", "--text", "hunter2hunter2")
        self.assertNotIn("hunter2", json.dumps(self.all_calls()))
        self.assertNotIn(b"hunter2", self.stored_bytes())

    def test_a_log_of_the_first_release_gains_the_view(self):
        self.load_release(ROOT / "tests/release/0.1")
        self.modrail("hold", "main")
        self.assertLessEqual({"ok", "refused"}, {each["outcome"] for each in self.all_calls()})


class OnSqlite(OnEitherStore, History):
    def load_release(self, release):
        shutil.copy(release / "log.db", self.log)

    def test_a_read_only_log_of_the_first_release_is_searched_as_it_is(self):
        self.load_release(ROOT / "tests/release/0.1")
        self.log.chmod(0o444)
        before = self.stored_bytes()
        self.assertTrue(self.json("calls"))
        self.assertEqual(self.stored_bytes(), before)

    def test_the_view_goes_through_no_table_once_for_each_row_of_another(self):
        self.transcript("s", [used("t1", "ls")])
        with closing(sqlite3.connect(self.log)) as database:
            plan = [row[-1] for row in database.execute("EXPLAIN QUERY PLAN SELECT * FROM calls")]
        joined = [step for step in plan if "LEFT-JOIN" in step or " records " in step]
        self.assertGreater(len(joined), 5)
        for step in joined:
            self.assertRegex(step, "^SEARCH (records USING INTEGER PRIMARY|(?!records))")

    def test_damage_is_reported_and_the_rest_is_listed(self):
        self.transcript("bad", [used("t1", "ls one")])
        self.transcript("good", [used("t2", "ls two")])
        with closing(sqlite3.connect(self.log)) as database, database:
            database.execute("UPDATE records SET body = replace(body, 'ls one', 'ls 111')")
        ran = self.modrail("calls", "--json", status=1)
        self.assertEqual(brief(json.loads(ran.stdout)), [("t2", "ok")])
        self.assertIn('in the session "bad"', ran.stderr)

    @unittest.skipUnless("MODRAIL_TEST_DATA" in os.environ, "MODRAIL_TEST_DATA is not set")
    def test_real_histories_have_as_many_calls_as_usage_counts(self):
        for folder in ("transcripts", "histories"):
            self.modrail("import", Path(os.environ["MODRAIL_TEST_DATA"]) / folder)
        self.assertEqual(len(self.all_calls()), self.json("usage")["total"]["tool_calls"])


class OnPostgres(OnEitherStore, History):
    def setUp(self):
        super().setUp()
        self.use_postgres()

    def load_release(self, release):
        dump = gzip.decompress((release / "log.sql.gz").read_bytes())
        words = ["psql", "-Xq", self.environment["MODRAIL_LOG"]]
        subprocess.run(words, input=dump, check=True, capture_output=True)


class Choosing(History):
    def test_filters_and_groups(self):
        old = [
            used("t1", "cd src && FOO=1 /usr/bin/git add . && git commit -m 'make it; rm x'"),
            used("t2", "sudo sh -c 'make | tee log'", "Exit code 2"),
            used("t3", tool="Read", file_path="git.txt"),
        ]
        new = [used("t4", "git push", REFUSAL), used("t5", "$tool x"), used("t6", "if (")]
        self.transcript("old", old, cwd="/one")
        self.transcript("new", new, "2025-06-01", cwd="/two")

        def ids(*flags):
            return " ".join(each["tool_use_id"] for each in self.json("calls", *flags))

        def counts(by, *flags):
            return brief(self.json("calls", "--group-by", by, *flags), "key", "count")

        self.assertEqual(ids("--grep", "git"), "t1 t3 t4")
        self.assertEqual(ids("--grep", "git", "--tool", "bash", "old"), "t1")
        self.assertEqual(ids("--tool", "R*", "--tool", "Edit"), "t3")
        self.assertEqual((ids("--failed"), ids("--refused")), ("t2", "t4"))
        self.assertEqual(ids("--failed", "--refused"), "t2 t4")
        self.assertEqual(ids("--since", "2025-05-01"), "t4 t5 t6")
        self.assertEqual(counts("tool"), [("Bash", 5), ("Read", 1)])
        self.assertEqual(counts("session", "--tool", "Bash"), [("new", 3), ("old", 2)])
        self.assertEqual(counts("project", "--failed"), [("/one", 1)])
        once = [(name, 1) for name in ("cd", "make", "sh", "sudo", "tee")]
        self.assertEqual(counts("program"), [("(unknown)", 2), ("git", 2), *once])

    def test_text_shows_the_match_and_full_shows_all(self):
        long = "echo " + "é" * 300 + " && git commit --no-verify && echo " + "z" * 300
        written = used("t2", tool="Write", file_path="a.sh", content="x\n" * 200 + "--no-verify")
        self.transcript("s", [used("t1", long), written])
        self.assertNotIn("no-verify", self.modrail("calls").stdout)
        _, command, write = self.modrail("calls", "--grep=--no-verify").stdout.splitlines()
        self.assertRegex(command, "t1 +Bash +ok +…é+ && git commit --no-verify && echo z+…$")
        self.assertRegex(write, r"a\.sh  \[content: …[x ]+--no-verify\]$")
        self.assertIn(long, self.modrail("calls", "--full").stdout)

    def test_no_log_no_match_and_bad_input(self):
        self.assertEqual(self.json("calls"), [])
        self.assertFalse(self.log.exists())
        self.transcript("s", [used("t1", "ls")])
        self.assertIn("No call matches", self.modrail("calls", "--grep", "nothing").stderr)
        self.assertIn('no session "x"', self.modrail("calls", "x", status=2).stderr)
        self.assertIn("--since", self.modrail("calls", "--since", "soon", status=2).stderr)
        self.assertIn("program", self.modrail("calls", "--group-by", "day", status=2).stderr)
