"""`rewind`: its flags, and what it does about other people's changes."""

import json
import os
import signal

from history import (
    BYPASS,
    LINES,
    History,
    bash,
    by_path,
    command_hook,
    edit,
    files_in,
    named,
    read,
    write,
)
from loopback import Loopback, anthropic_reply

SECOND_LINE = "sed -i 's/^line 2$/agent/' shared"


class Flags(History):
    def setUp(self):
        super().setUp()
        self.write("changed", "one\n")
        self.write("deleted", "deleted\n")
        self.at_start = self.files()
        self.agent("echo early >early")
        self.after_first_run = self.files()
        self.agent(
            named("a", bash("echo two >changed")),
            named("b", bash("rm deleted")),
            named("c", write("added", "added\n")),
        )
        self.at_end = self.files()

    def test_it_undoes_the_last_run_once(self):
        report = self.rewind()
        self.assertEqual(
            (report["status"], report["conflicts"], report["left"]), ("rewound", [], [])
        )
        self.assertEqual(
            by_path(report["files"]),
            {"changed": "restored", "deleted": "recreated", "added": "removed"},
        )
        self.assertEqual(self.files(), self.after_first_run)
        self.assertEqual(self.rewind()["status"], "unchanged")
        self.assertEqual(self.files(), self.after_first_run)

    def test_before_a_call_and_to_a_record(self):
        self.assertEqual(by_path(self.rewind("--before", "c")["files"]), {"added": "removed"})
        report = self.rewind("--to", self.seq_of("a"))
        self.assertEqual(by_path(report["files"]), {"deleted": "recreated"})
        self.assertEqual(self.text("changed"), "two\n")
        self.rewind("--to", 0)
        self.assertEqual(self.files(), self.at_start)

    def test_undo_takes_only_the_last_rewind_back_and_keeps_later_work(self):
        self.rewind()
        self.rewind("--to", 0)
        own = self.write("own", "mine\n")
        self.assertEqual(by_path(self.rewind("--undo")["files"]), {"early": "recreated"})
        own.unlink()
        self.assertEqual(self.files(), self.after_first_run)

    def test_undo_refuses_to_overwrite_what_a_person_wrote_since(self):
        self.rewind()
        self.write("changed", "mine\n")
        self.assertEqual(self.assert_refused("--undo"), ["changed"])

    def test_a_dry_run_says_the_same_and_changes_nothing(self):
        records = self.json("show", "s")
        foreseen = self.rewind("--dry-run")
        self.assertEqual((self.files(), self.json("show", "s")), (self.at_end, records))
        self.assertEqual(len(foreseen["files"]), 3)
        self.assertEqual(self.rewind()["files"], foreseen["files"])

    def test_it_acts_on_the_sessions_folder_from_anywhere(self):
        text = self.modrail("rewind", "s", cwd=self.scratch / "tmp").stdout
        self.assertRegex(text, r"(?s)removed +added\n.*modrail rewind s --undo")
        self.assertEqual(self.files(), self.after_first_run)

    def test_flags_that_make_no_sense_change_nothing(self):
        for flags in (
            ["--undo"],
            ["--before", "absent"],
            ["--to", "9999"],
            ["--to", "1", "--undo"],
        ):
            with self.subTest(flags):
                self.assertIn(self.modrail("rewind", "s", *flags, status=None).returncode, (1, 2))
                self.assertEqual(self.files(), self.at_end)

    def test_the_session_still_replays_and_goes_on(self):
        self.rewind()
        self.assert_replays()
        self.agent("cat changed >copied")
        self.assertEqual(self.text("copied"), "one\n")
        self.assertEqual(self.changed(), {"copied": "added", "early": "added"})
        self.assert_replays()
        self.assertTrue(self.json("verify")["ok"])


class Conflicts(History):
    def setUp(self):
        super().setUp()
        self.write("shared", LINES)

    def test_a_persons_changes_between_and_after_the_calls_stay_in_the_same_file(self):
        self.agent(SECOND_LINE)
        self.replace("shared", "line 8\n", "between\nthe calls\n")
        self.agent(read("shared"), edit("shared", "line 14\n", "agent\n"))
        self.replace("shared", "line 20\n", "after\n")
        (self.folder / "shared").chmod(0o755)
        self.rewind("--to", 0)
        own = LINES.replace("line 8\n", "between\nthe calls\n").replace("line 20\n", "after\n")
        self.assertEqual(self.files(), {"shared": ("file", 0o755, own.encode())})

    def test_the_same_lines_stop_all_of_it_unless_it_is_forced(self):
        self.agent(SECOND_LINE + "; touch other")
        self.replace("shared", "agent\n", "mine\n")
        self.replace("shared", "line 15\n", "far away\n")
        before = self.files()
        self.assertEqual(self.assert_refused(), ["shared"])
        self.assertEqual(self.assert_refused("--dry-run"), ["shared"])
        self.rewind("--force")
        self.assertEqual(list(self.files()), ["shared"])
        self.assertEqual(self.text("shared"), LINES.replace("line 15\n", "far away\n"))
        self.rewind("--undo")
        self.assertEqual(self.files(), before)

    def test_neighbouring_lines(self):
        self.agent(SECOND_LINE)
        self.replace("shared", "line 3\n", "mine\n")
        self.assertEqual(self.assert_refused(), ["shared"])

    def assert_only_force_undoes(self, by_agent, by_person, path):
        at_start = self.files()
        self.agent(by_agent)
        self.person(by_person)
        at_end = self.files()
        self.assertEqual(self.assert_refused(), [path])
        self.rewind("--force")
        self.assertEqual(self.files(), at_start)
        self.rewind("--undo")
        self.assertEqual(self.files(), at_end)

    def test_the_same_binary_file(self):
        self.write("shared", LINES + "\0\n")
        self.assert_only_force_undoes(SECOND_LINE, "echo mine >>shared", "shared")

    def test_a_file_that_has_become_a_link(self):
        self.assert_only_force_undoes(SECOND_LINE, "ln -sf elsewhere shared", "shared")

    def test_a_file_that_a_person_has_deleted(self):
        self.assert_only_force_undoes(SECOND_LINE, "rm shared", "shared")

    def test_a_new_file_that_a_person_has_added_to(self):
        self.assert_only_force_undoes("seq 20 >new", "echo mine >>new", "new")

    def test_a_deleted_file_that_a_person_has_written_anew(self):
        self.assert_only_force_undoes("rm shared", "echo mine >shared", "shared")

    def test_a_new_folder_stays_for_a_persons_file_in_it(self):
        self.agent("mkdir -p new/deep; touch new/deep/made")
        self.write("new/own", "mine\n")
        self.rewind()
        self.assertEqual(sorted(self.files()), ["new", "new/own", "shared"])

    def test_nothing_is_written_through_a_link_that_has_replaced_a_folder(self):
        self.write("folder/file", "one\n")
        self.agent("echo two >folder/file")
        self.person("mv folder ../moved; ln -s ../moved folder")
        self.assert_refused()
        self.rewind("--force")
        self.assertEqual((self.scratch / "moved/file").read_text(), "two\n")


class Reach(History):
    def test_modes_and_empty_folders_come_back(self):
        self.write("private/key", "hush\n", 0o600)
        self.write("read-only", "fixed\n", 0o444)
        self.person("chmod 700 private; mkdir -p empty/within; chmod 750 empty")
        before = self.files()
        self.agent("rm -rf private read-only empty; mkdir -p new/empty")
        self.rewind()
        self.assertEqual(self.files(), before)

    def test_what_is_left_out_is_listed_and_never_touched(self):
        self.write(".gitignore", "*.log\n")
        self.write("denied", "denied words\n")
        self.write("asked", "asked words\n")
        self.write("grows", "small\n")
        rules = {"permissions": {"deny": ["Read(denied)"], "ask": ["Read(asked)"]}}
        work = "echo x | tee -a run.log denied asked made; mkfifo pipe; truncate -s 51M large grows"
        self.agent(
            f"sh {self.write(self.scratch / 'work.sh', work)}",
            flags=["--settings", json.dumps(rules)],
        )
        self.assertEqual(
            self.left_out(),
            {"run.log": "ignored", "denied": "denied", "asked": "denied", "pipe": "unreadable"}
            | {"large": "too_large", "grows": "too_large"},
        )
        report = self.rewind("--force")
        self.assertEqual(by_path(report["files"]), {"made": "removed"})
        self.assertIn("grows", by_path(report["left"], "reason"))
        self.assertEqual(
            set(os.listdir(self.folder)),
            {".gitignore", "run.log", "denied", "asked", "pipe", "large", "grows"},
        )
        self.assertEqual((self.folder / "grows").stat().st_size, 51 << 20)
        self.assertEqual(self.text("denied"), "denied words\nx\n")
        self.assertNotRegex(self.stored(), b"(denied|asked) words")

    def test_a_log_inside_the_project_is_left_out(self):
        self.environment["MODRAIL_LOG"] = str(self.folder / "log.db")
        self.agent("touch a", "touch b")
        self.assertEqual(list(self.changed()), ["a", "b"])
        self.assertEqual(list(by_path(self.rewind("--force")["files"])), ["a", "b"])
        self.assertTrue(self.json("verify")["ok"])

    def test_a_file_moved_in_from_where_snapshots_do_not_reach_is_not_deleted(self):
        self.write(".gitignore", "ignored/\n")
        self.write("ignored/only-copy", "from within\n")
        self.write(self.scratch / "only-copy", "from outside\n")
        self.write(self.scratch / "box/only-copy", "in a folder\n")
        self.agent("mv ignored/only-copy within; mv ../only-copy outside; mv ../box .; touch made")
        report = self.rewind()
        self.assertEqual(by_path(report["files"]), {"made": "removed"})
        self.assertLessEqual(
            {"within", "outside", "box/only-copy"}, set(by_path(report["left"], "reason"))
        )
        self.assertEqual(
            [self.text(name) for name in ("within", "outside", "box/only-copy")],
            ["from within\n", "from outside\n", "in a folder\n"],
        )

    def test_a_write_outside_the_project_stays_and_is_listed(self):
        outside = self.scratch / "outside"
        self.agent(write(str(outside), "written\n"), write("inside", "written\n"))
        self.assertEqual(list(by_path(self.rewind()["left"], "reason")), [str(outside)])
        self.assertEqual((outside.read_text(), self.files()), ("written\n", {}))

    def test_commits_are_mentioned_only_if_there_were_some(self):
        self.commit_all()
        self.agent("echo one >file")
        self.assertEqual(self.rewind()["notes"], [])
        self.agent("echo one >file; git add file; git commit -qm agent")
        self.assertIn("made commits", self.modrail("rewind", "s").stdout)
        self.assertEqual(self.files(), {})
        self.assertEqual(self.person("git log --format=%s"), "agent\nall\n")

    def test_a_checkout_of_another_branch_is_mentioned(self):
        self.commit_all()
        self.person(
            "git switch -qc other; touch file; git add .; git commit -qm b; git switch -q -"
        )
        self.agent("git switch -q other")
        self.assertIn("checked something out", str(self.rewind()["notes"]))
        self.assertEqual(self.person("git branch --show-current"), "other\n")

    def test_the_model_is_told_once_at_the_next_opening(self):
        replies = iter([bash("touch unwanted.txt")])
        server = Loopback(lambda _: anthropic_reply(next(replies, {"text": "done"})))
        self.addCleanup(server.close)
        self.environment |= {"ANTHROPIC_API_KEY": "sk-test-key", "ANTHROPIC_BASE_URL": server.url}
        self.modrail("run", "go", "--session", "s", "--model", "anthropic/mock", *BYPASS)
        self.rewind()
        for prompt in ("second", "third"):
            self.modrail("resume", "s", prompt)
            told = json.dumps(server.requests[-1].body["messages"])
            self.assertRegex(told, r"(?s)touch unwanted.txt.*rewound[^\"]*unwanted.txt")
            self.assertEqual(told.count("rewound"), 1)
        self.assert_replays()

    def test_an_exported_session_is_rewound_only_by_force(self):
        self.agent("echo x >made")
        exported = self.write(self.scratch / "s.jsonl", self.modrail("export", "s").stdout)
        self.environment["MODRAIL_LOG"] = str(self.scratch / "other.db")
        self.modrail("import", exported)
        self.assert_refused()
        self.rewind("--force")
        self.assertEqual(self.files(), {})

    def test_a_file_that_was_moved_in_stays_under_its_later_names_too(self):
        self.write(".gitignore", ".env\n")
        self.write(".env", "the only copy\n")
        # Its birth must lie before the first snapshot, by the file system's coarse clock.
        self.agent("sleep 0.05", "mv .env spare", "echo more >>spare", "mv spare final")
        left = by_path(self.rewind()["left"], "reason")
        self.assertEqual(self.text("final"), "the only copy\nmore\n")
        self.assertEqual(sorted(left), [".env", "final"])

    def test_what_the_agent_changes_while_it_has_it_left_out_is_not_passed_over(self):
        for name in ("src/kept", "doomed", "grown"):
            self.write(name, "mine\n")
        before = self.files()
        self.agent(
            "printf 'src\\ndoomed\\n' >.gitignore; truncate -s 60M grown",
            "echo agent | tee src/kept src/new >grown; rm doomed",
            "rm .gitignore",
        )
        hidden = {"src/kept": "modified", "src/new": "added", "grown": "modified"}
        self.assertEqual(self.changed(), hidden | {"doomed": "deleted"})
        self.assertEqual(sorted(by_path(self.rewind()["left"], "reason")), sorted(hidden))
        self.assertEqual(self.text("doomed"), "mine\n")
        self.rewind("--force")
        self.assertEqual(self.files(), before)

    def test_what_a_stop_hook_writes_is_undone_with_the_run(self):
        self.write("code", "old\n")
        before = self.files()
        hook = command_hook("Stop", "", "echo formatted >>code; touch report")
        self.agent(edit("code", "old", "new"), flags=hook)
        self.assertEqual(self.changed(), {"code": "modified", "report": "added"})
        self.rewind()
        self.assertEqual(self.files(), before)
        self.assert_replays()

    def test_so_it_is_if_only_a_call_within_a_tool_has_written(self):
        hook = command_hook("Stop", "", "touch report")
        skill = {"tool_calls": [{"name": "Skill", "input": {"skill": "maker"}}]}
        self.write(self.home / ".claude/skills/maker/SKILL.md", "!`touch made`")
        for session, reply in enumerate([skill, self.subagent(bash("touch made"))]):
            self.agent(reply, flags=hook, session=f"s{session}")
            self.assertIn("report", self.changed(session=f"s{session}"))
            self.assert_replays(f"s{session}")
            (self.folder / "report").unlink()

    def test_a_mods_call_before_the_opening_has_its_snapshots(self):
        mod = """export const register = (on) => on('session.start', async ($, e, next) => {
          await $.tool.call({tool: 'Bash', command: 'touch early'});
          return next(e);
        });"""
        ran = self.agent(flags=["--mod", str(self.write(self.scratch / "m.js", mod))])
        self.assertNotIn("No snapshot", ran.stdout + ran.stderr)
        self.assertEqual(self.changed(), {"early": "added"})
        self.assert_replays()

    def test_a_project_that_the_agent_removed_comes_back_and_its_git_is_missed(self):
        self.write("notes", "mine\n")
        self.commit_all()
        before = self.files()
        self.write(self.scratch / "remove.sh", 'rm -rf "$PWD"')
        self.agent("sh ../remove.sh")
        report = self.rewind(cwd=self.scratch)
        self.assertEqual(self.files(), before)
        self.assertIn("removed the repository's .git", " ".join(report["notes"]))

    def test_a_command_without_a_snapshot_keeps_it_from_going_past(self):
        self.agent("touch first")
        self.agent("touch second", flags=["--snapshots", "off"])
        self.assert_refused()
        self.assert_refused("--to", 0)

    def test_a_file_that_cannot_be_written_does_not_stop_the_others(self):
        for name in ("a", "middle/file", "z"):
            self.write(name, "mine\n")
        before = self.files()
        self.agent("echo agent | tee a middle/file >z")
        # It takes the name under which a file is prepared.
        self.write("middle/.modrail-restoring/obstacle", "")
        report = self.rewind(status=1)
        self.assertEqual(report["status"], "partial")
        self.assertEqual(list(by_path(report["files"])), ["a", "z"])
        self.person("rm -r middle/.modrail-restoring")
        self.rewind()
        self.assertEqual(self.files(), before)


class Interruptions(History):
    def test_a_session_that_is_open_is_not_rewound(self):
        run, pause = self.agent_paused(bash("touch early"), command="touch made")
        self.assertIn(self.modrail("rewind", "s", "--force", status=None).returncode, (1, 2))
        self.assertEqual(sorted(self.files()), ["early", "made"])
        self.assertEqual(self.changed()["early"], "added")
        pause.release()
        self.assertEqual(run.wait(), 0)

    def test_a_cancelled_call_is_undone_and_what_a_person_did_after_it_stays(self):
        run, _ = self.agent_paused(command="echo half >made")
        run.send_signal(signal.SIGINT)
        self.assertEqual(run.wait(), 130)
        self.write("own", "mine\n")
        self.assertEqual(self.changed(), {"made": "added"})
        self.assertEqual(self.rewind()["left"], [])
        self.assertEqual(list(self.files()), ["own"])
        self.assert_replays()

    def test_what_changed_during_a_call_that_a_crash_cut_off_is_left_unless_forced(self):
        run, pause = self.agent_paused(bash("touch early"), command="echo half >made")
        run.kill()
        run.wait()
        pause.release()
        self.write("own", "mine\n")
        report = self.rewind()
        self.assertEqual(sorted(by_path(report["left"], "reason")), ["made", "own"])
        self.assertEqual(sorted(self.files()), ["made", "own"])
        self.rewind("--force")
        self.assertFalse(self.exists("made"))
        self.rewind("--undo")
        self.assertEqual((self.text("made"), self.text("own")), ("half\n", "mine\n"))
        self.modrail("resume", "s")
        self.assert_replays()

    def test_what_a_person_saves_during_a_command_goes_with_it_and_undo_brings_it_back(self):
        run, pause = self.agent_paused(command="touch made")
        self.write("own", "mine\n")
        pause.release()
        run.wait()
        self.rewind()
        self.assertEqual(self.files(), {})
        self.rewind("--undo")
        self.assertEqual(self.text("own"), "mine\n")


class TwoSessions(History):
    def test_one_after_the_other_each_undoes_only_its_own(self):
        self.write("shared", LINES)
        self.agent(SECOND_LINE + "; touch first")
        self.agent("sed -i 's/^line 12$/other/' shared; touch second", session="t")
        self.agent("touch third")
        self.assertEqual(sorted(self.changed()), ["first", "shared", "third"])
        self.rewind("--to", 0)
        self.assertEqual(sorted(self.files()), ["second", "shared"])
        self.assertEqual(self.text("shared"), LINES.replace("line 12\n", "other\n"))
        self.rewind(session="t")
        self.assertEqual(self.files(), {"shared": ("file", 0o644, LINES.encode())})

    def test_lines_that_the_other_has_changed_since_are_a_conflict(self):
        self.write("shared", LINES)
        self.agent(SECOND_LINE)
        self.agent("sed -i s/agent/other/ shared", session="t")
        self.assertEqual(self.assert_refused(), ["shared"])
        self.rewind(session="t")
        self.rewind()
        self.assertEqual(self.text("shared"), LINES)

    def test_at_the_same_time_neither_undoes_the_others_work(self):
        run, pause = self.agent_paused(command="true", then="echo s >own")
        self.agent("echo t >by-bash", write("by-write", "t\n"), session="t")
        pause.release()
        self.assertEqual(run.wait(), 0)
        report = self.rewind()
        self.assertEqual(sorted(self.files()), ["by-bash", "by-write"])
        self.assertIn("by-bash", by_path(report["left"], "reason"))
        self.rewind("--force", session="t")
        self.assertEqual(self.files(), {})

    def test_the_work_of_a_command_that_is_still_running_is_left(self):
        first, first_pause = self.agent_paused(command="true")
        second, second_pause = self.agent_paused(command="echo t >other", session="t")
        first_pause.release()
        self.assertEqual(first.wait(), 0)
        self.assertEqual(list(by_path(self.rewind()["left"], "reason")), ["other"])
        self.assertEqual(self.text("other"), "t\n")
        second_pause.release()
        self.assertEqual(second.wait(), 0)

    def test_one_in_a_subfolder_keeps_its_work_and_its_credit(self):
        inner = self.write("inner/seed", "").parent
        run, pause = self.agent_paused(command="true", then="echo s >own")
        self.agent("echo t >by-bash", write("by-write", "t\n"), session="t", cwd=inner)
        pause.release()
        self.assertEqual(run.wait(), 0)
        self.assertEqual(sorted(self.changed()), ["inner/by-bash", "own"])
        self.assertEqual(self.json("blame", "inner/by-write")[0]["session_id"], "t")
        self.rewind()
        self.assertEqual(sorted(files_in(inner)), ["by-bash", "by-write", "seed"])
        self.assertFalse(self.exists("own"))
