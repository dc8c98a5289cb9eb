"""`blame`, `bisect`, `fork --workspace` and `backtest --files recorded`."""

import json
import os

from history import DONE, History, bash, command_hook, edit, files_in, named, read, write

NOBODY = dict.fromkeys(("session_id", "tool_use_id", "tool", "seq", "prompt"))
GUARD_MOD = """
def register(on, options):
    @on("tool.call", {"tool": "Bash"})
    async def guard(host, e, next):
        text = await host.fs.read("state")
        ran = await host.process.run(["cat", "state"], read_only=True)
        return {"deny": f"{text.strip()} {ran['stdout'].strip()}"}
"""
GUARD_HOOK = """
import json, sys
event = json.load(sys.stdin)
paths = ["state", event["cwd"] + "/state", event["tool_input"]["file_path"]]
print(*[open(path).read().strip() for path in paths], file=sys.stderr)
sys.exit(2)
"""


class Blame(History):
    def authors(self, place, **more):
        return [(each["text"], each["tool_use_id"]) for each in self.json("blame", place, **more)]

    def test_each_line_has_its_session_call_and_prompt(self):
        self.write("code", "old\nreplaced\n")
        self.agent(read("code"), named("a", edit("code", "replaced", "edited")), prompt="Mend it")
        self.agent(named("b", bash("echo appended >>code")), session="t", prompt="Extend it")
        self.write("code", "mine\n" + self.text("code"))
        mine, old, edited, appended = self.json("blame", "code")
        self.assertEqual(mine, {"line": 1, "text": "mine", **NOBODY})
        self.assertEqual(old, {"line": 2, "text": "old", **NOBODY})
        self.assertEqual(self.json("blame", "code:3"), [edited])
        self.assertTrue(self.seq_of("a", "tool.started") <= edited.pop("seq") <= self.seq_of("a"))
        self.assertEqual(
            edited,
            {"line": 3, "text": "edited", "session_id": "s", "tool_use_id": "a", "tool": "Edit"}
            | {"prompt": "Mend it"},
        )
        self.assertEqual(
            [appended[key] for key in ("session_id", "tool_use_id", "tool", "prompt")],
            ["t", "b", "Bash", "Extend it"],
        )
        self.assertIn("Extend it", self.modrail("blame", "code:4").stdout)

    def test_the_prompt_is_that_of_the_lines_own_run(self):
        for word in ("first", "second"):
            self.agent(f"echo {word} >>code", prompt=word)
        self.assertEqual(
            [each["prompt"] for each in self.json("blame", "code")], ["first", "second"]
        )

    def test_a_line_that_a_person_has_rewritten_is_no_agents(self):
        self.agent(named("a", write("code", "one\ntwo\nthree\n")))
        self.replace("code", "two", "mine")
        self.agent(named("b", bash("echo four >>code")))
        self.assertEqual(
            self.authors("code"), [("one", "a"), ("mine", None), ("three", "a"), ("four", "b")]
        )

    def test_it_follows_a_rename_from_any_folder(self):
        self.agent(named("a", write("old", "one\n")), "mkdir to; mv old to/new")
        self.assertEqual(self.authors("new", cwd=self.folder / "to"), [("one", "a")])

    def test_a_subagents_line(self):
        self.agent(self.subagent(named("inner", bash("echo one >code"))))
        self.assertEqual(self.authors("code"), [("one", "inner")])

    def test_a_line_that_a_rewind_brought_back_has_its_first_author(self):
        self.agent(named("a", bash("echo one >code")))
        self.agent("echo two >code")
        self.rewind()
        self.assertEqual(self.authors("code"), [("one", "a")])

    def test_a_file_of_the_same_name_in_another_project_does_not_count(self):
        self.agent("echo one >code")
        other = self.write(self.scratch / "other/code", "one\n")
        self.assertEqual(self.authors(other), [("one", None)])

    def test_a_file_or_a_line_that_is_not_there(self):
        self.agent("echo one >code")
        for place in ("absent", "code:2", "code:0"):
            self.assertIn(self.modrail("blame", place, status=None).returncode, (1, 2), place)

    def test_a_persons_lines_stay_theirs_when_the_agent_stashes_and_pops_them(self):
        self.write("notes", "committed\n")
        self.commit_all()
        self.write("notes", "committed\nmine\n")
        self.agent("git stash -q", "git stash pop -q", "echo agent >>notes")
        authors = [each["session_id"] for each in self.json("blame", "notes")]
        self.assertEqual(authors, [None, None, "s"])


class Bisect(History):
    def steps(self, count, broken_at):
        commands = [f"echo {n} >step" + "; echo x >broken" * (n == broken_at) for n in range(count)]
        self.agent(*[named(f"c{n}", bash(command)) for n, command in enumerate(commands)])

    def bisect(self, *command, flags=()):
        return json.loads(self.modrail("bisect", "s", "--json", *flags, "--", *command).stdout)

    def test_it_halves_its_way_to_the_call_and_leaves_the_project_alone(self):
        self.steps(16, broken_at=11)
        before = self.files()
        found = self.bisect("test ! -e litter && touch litter && test ! -e broken")
        self.assertLessEqual(found.pop("tries"), 6)
        self.assertTrue(self.seq_of("c10") < found.pop("seq") <= self.seq_of("c11"))
        self.assertEqual(
            found,
            {"session_id": "s", "tool_use_id": "c11", "tool": "Bash", "author": "agent"}
            | {"files": ["broken", "step"]},
        )
        self.assertEqual(self.files(), before)

    def test_the_first_and_the_last_call_with_a_command_of_several_words(self):
        self.steps(3, broken_at=0)
        self.assertEqual(self.bisect("test", "!", "-e", "broken")["tool_use_id"], "c0")
        self.assertIn("c2", self.modrail("bisect", "s", "--", "! grep -s 2 step").stdout)

    def test_the_copy_has_todays_ignored_files_and_no_repository(self):
        self.write(".gitignore", "tools/\n")
        self.commit_all()
        self.steps(3, broken_at=1)
        check = "#!/bin/sh\necho ran >>tools/trace; test ! -e .git && test ! -e broken\n"
        self.write("tools/check", check, 0o755)
        self.write("tools/trace", "")
        self.assertEqual(self.bisect("tools/check")["tool_use_id"], "c1")
        self.assertEqual(self.text("tools/trace"), "")

    def test_it_says_which_end_is_not_as_it_must_be(self):
        self.steps(2, broken_at=1)
        for command, words in (("true", "does not fail"), ("false", "does not pass")):
            self.assertIn(words, self.modrail("bisect", "s", "--", command, status=1).stderr)

    def test_from_a_record_at_which_it_passed(self):
        self.steps(4, broken_at=2)
        command = "test -e step && test ! -e broken"
        self.modrail("bisect", "s", "--", command, status=1)
        found = self.bisect(command, flags=["--from", str(self.seq_of("c0"))])
        self.assertEqual(found["tool_use_id"], "c2")

    def test_a_state_can_be_skipped(self):
        self.steps(8, broken_at=6)
        found = self.bisect("grep -qs '[1-4]' step && exit 125; test ! -e broken")
        self.assertEqual(found["tool_use_id"], "c6")
        self.modrail("bisect", "s", "--", "grep -qs 5 step && exit 125; test ! -e broken", status=1)

    def test_a_command_that_hangs_has_failed(self):
        self.steps(2, broken_at=1)
        found = self.bisect("test ! -e broken || sleep 600", flags=["--timeout", "2"])
        self.assertEqual(found["tool_use_id"], "c1")

    def test_a_person_or_a_rewind_may_be_the_cause(self):
        self.agent("touch early")
        self.write("broken", "mine\n")
        self.agent("touch mended")
        since = ["--from", str(self.json("show", "s")[-1]["seq"])]
        self.agent("touch late")
        found = self.bisect("test ! -e broken")
        self.assertEqual((found["author"], found["tool_use_id"]), ("person", None))
        self.rewind("--to", 0)
        found = self.bisect("test -e mended", flags=since)
        self.assertEqual((found["author"], found["tool_use_id"]), ("rewind", None))

    def test_no_try_sees_what_another_has_built_or_reaches_the_project_by_a_link(self):
        self.write(".gitignore", "built\n")
        self.write("out/result", "real\n")
        (self.folder / "link").symlink_to(self.folder / "out")
        self.agent("touch a", named("culprit", bash("touch bad")), "touch b", "touch c")
        command = "echo try >link/result; [ -e built ] || ls >built; ! grep -q bad built"
        found = json.loads(self.modrail("bisect", "s", "--json", "--", command).stdout)
        self.assertEqual(found["tool_use_id"], "culprit")
        self.assertEqual(self.text("out/result"), "real\n")


class Fork(History):
    def setUp(self):
        super().setUp()
        self.write(".gitignore", "*.log\n")
        self.write("tool", "one\n", 0o750)
        self.person("mkdir empty; ln -s tool link")
        self.commit_all()
        self.at_start = self.files()
        self.write("run.log", "ignored\n")
        self.agent(named("a", bash("echo two >tool")), named("b", bash("echo x >late; rm link")))
        self.target = self.scratch / "fork"

    def fork(self, seq, **more):
        words = ["--at", str(seq), "--workspace", "../fork", "--session", "again"]
        return self.modrail("fork", "s", *words, **more)

    def test_it_has_the_files_of_then_and_goes_on_in_its_own_folder(self):
        self.fork(self.seq_of("a"))
        expected = self.at_start | {"tool": ("file", 0o750, b"two\n")}
        self.assertEqual(files_in(self.target, passing_over=()), expected)
        before = self.files()
        self.modrail("resume", "again", *self.script(DONE, bash("cat tool >copied")))
        self.assertEqual((self.target / "copied").read_text(), "two\n")
        self.assertEqual(self.changed(session="again"), {"copied": "added", "tool": "modified"})
        self.rewind("--to", 0, session="again")
        self.assertEqual((files_in(self.target), self.files()), (self.at_start, before))
        self.assert_replays("again")

    def test_a_record_before_the_first_call_into_an_empty_folder(self):
        self.target.mkdir()
        self.fork(
            next(each["seq"] for each in self.json("show", "s") if each["type"] == "run.started")
        )
        self.assertEqual(files_in(self.target), self.at_start)

    def test_a_folder_that_holds_something_is_refused(self):
        self.write(self.target / "own", "mine\n")
        self.assertIn(self.fork(self.seq_of("a"), status=None).returncode, (1, 2))
        self.assertEqual(os.listdir(self.target), ["own"])
        self.assertEqual([each["session_id"] for each in self.json("sessions")], ["s"])


class Backtest(History):
    def setUp(self):
        super().setUp()
        self.write("state", "first\n")

    def reasons(self, *flags):
        report = self.json("backtest", *flags, status=1)
        self.assertEqual((report["failures"], report["undetermined"]), ([], []))
        return {each["tool_use_id"]: each["reason"].strip() for each in report["changes"]}

    def test_a_hook_starts_among_the_files_of_each_decision_and_gets_their_paths(self):
        state = str(self.folder / "state")
        self.agent(
            read(state), named("a", write(state, "second\n")), named("b", write(state, "third\n"))
        )
        self.write("state", "today\n")
        hook = self.write(self.scratch / "guard.py", GUARD_HOOK)
        flags = command_hook("PreToolUse", "Write", f"python3 {hook}")
        recorded = self.reasons(*flags, "--files", "recorded")
        self.assertIn("first first first", recorded["a"])
        self.assertIn("second second second", recorded["b"])
        self.assertIn("today today today", self.reasons(*flags)["a"])

    def test_a_mod_reads_them_too(self):
        self.agent(named("a", bash("echo second >state")))
        self.write("state", "mine\n")
        self.agent(named("b", bash("echo today >state")))
        flags = ["--mod", self.write(self.scratch / "guard.py", GUARD_MOD)]
        recorded = self.reasons(*flags, "--files", "recorded")
        self.assertEqual(recorded, {"a": "first first", "b": "mine mine"})
        self.assertEqual(set(self.reasons(*flags).values()), {"today today"})

    def test_what_a_hook_writes_reaches_neither_the_project_nor_the_next_decision(self):
        self.agent(named("a", bash("touch a")), named("b", bash("touch b")))
        before = self.files()
        flags = command_hook("PreToolUse", "Bash", "cat state >&2; echo spoilt >state; exit 2")
        recorded = self.reasons(*flags, "--files", "recorded")
        self.assertEqual([name for name, text in recorded.items() if "first" in text], ["a", "b"])
        self.assertEqual(self.files(), before)

    def test_a_decision_without_a_snapshot_is_undetermined(self):
        self.agent(named("a", bash("touch a")), flags=["--snapshots", "off"])
        flags = command_hook("PreToolUse", "Bash", "exit 2")
        report = self.json("backtest", *flags, "--files", "recorded", status=None)
        self.assertEqual(report["changes"], [])
        self.assertIn("a", [each.get("tool_use_id") for each in report["undetermined"]])
